"""Files, stores and servers behind one set of questions, for the commands and for Python."""
