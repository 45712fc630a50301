"""Where the documents are kept: Cloud Storage or a folder, behind one protocol. No ORM."""
