from retention_console.formats.en.formats import *  # noqa: F403
