"""As much of the Slicer application as the module needs, around the real MRML of slicer-core.

No package offers the application. `pythonqt` shows PySide6 under PythonQt's rules, `widgets` has
the CTK and qMRML widgets with only the members that PythonQt wraps, and `application` joins them.
A name that is not written here does not exist, so the module cannot lean on one unnoticed.
"""
