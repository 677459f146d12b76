"""The HTTP and WebSocket service behind `tonelid serve`."""
