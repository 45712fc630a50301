"""The first page: what needs attention, the KPIs, and the charts."""
