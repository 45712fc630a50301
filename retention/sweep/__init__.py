"""Disposal. `boundary` destroys; the rest selects, paces, resumes and reports."""
