"""How the installation is doing. The command and the console both call `report.measure`."""
