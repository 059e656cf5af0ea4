"""The part of the auditor that runs inside the program, in the program's own environment.

It imports only the standard library, JAX and NumPy. Its imports of itself are relative, because
`boot/sitecustomize.py` loads it under another name, where there is no `jaxtutor`.
"""
