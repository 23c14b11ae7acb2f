package adminui

// iconPath returns the strokes of an icon, 16 by 16. A state's icon has the state's name.
func iconPath(name string) string {
	const ring = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5Z"
	switch name {
	case "succeeded":
		return ring + "M5.4 8.2l1.8 1.8 3.4-3.8"
	case "failed":
		return ring + "M5.9 5.9l4.2 4.2m0-4.2-4.2 4.2"
	case "timed_out":
		return "M8 4a5.1 5.1 0 1 0 0 10.2A5.1 5.1 0 0 0 8 4ZM6.2 1.6h3.6M8 6.6v2.6"
	case "lost":
		return ring + "M6.3 6.4A1.75 1.75 0 1 1 8 8.4v.5M8 11.1v.1"
	case "running":
		return "M14.25 8A6.25 6.25 0 1 1 8 1.75"
	case "waiting":
		return ring + "M8 4.8V8l2.2 1.4"
	case "cancelled":
		return ring + "M3.7 12.3l8.6-8.6"
	case "skipped":
		return ring + "M5.4 8h5.2M8.6 6l2 2-2 2"
	case "missed", "warning":
		return "M8 2.2 14.4 13.4H1.6ZM8 6.6v3M8 11.4v.1"
	case "paused", "interrupted":
		return "M5.5 3.5v9m5-9v9"
	case "play":
		return "M4.5 2.8v10.4L13 8Z"
	case "rerun":
		return "M2.5 8a5.5 5.5 0 1 0 1.8-4.1L2.5 5.6m0-3.1v3.1h3.1"
	case "plus":
		return "M8 3v10M3 8h10"
	case "close":
		return "M4 4l8 8m0-8-8 8"
	case "copy":
		return "M5.5 5.5h8v8h-8ZM10.5 3V2.5h-8v8H3"
	case "download":
		return "M8 2.5v8M4.8 7.5 8 10.7l3.2-3.2M2.5 13.5h11"
	case "back":
		return "M13 8H3m4-4L3 8l4 4"
	case "menu":
		return "M2.5 4h11m-11 4h11m-11 4h11"
	case "bell":
		return "M8 1.5v1.2M3.7 7a4.3 4.3 0 0 1 8.6 0c0 2.8.6 3.9 1.5 4.8H2.2c.9-.9 1.5-2 1.5-4.8ZM6.6 14.2h2.8"
	case "overview":
		return "M1.5 8.5h2.8L6.2 3l3.4 10 1.9-4.5h3"
	case "jobs":
		return "M6 4h8M6 8h8m-8 4h8M2.5 4h.5m-.5 4h.5m-.5 4h.5"
	case "runs":
		return ring + "M6.6 5.6v4.8L10.5 8Z"
	case "executors":
		return "M2 2.5h12v4.5H2ZM2 9h12v4.5H2ZM4.5 4.75h.1m-.1 6.5h.1"
	case "calendars":
		return "M2.5 3.5h11v10h-11Zm0 3.2h11M5.3 2v2.5M10.7 2v2.5"
	case "alerts":
		return "M2 6.2v3.6h2.6l6 3.2V3l-6 3.2ZM13 6.2a2.8 2.8 0 0 1 0 3.6"
	case "access":
		return "M8 1.8 2.8 3.6v4c0 3.2 2.1 5.4 5.2 6.6 3.1-1.2 5.2-3.4 5.2-6.6v-4Z"
	case "audit":
		return "M3.5 1.8h6l3 3v9.4h-9ZM6 8h4m-4 2.8h4"
	case "system":
		return "M4.5 4.5h7v7h-7ZM6.5 2v2.5m3-2.5v2.5m-3 7V14m3-2.5V14M2 6.5h2.5M2 9.5h2.5m7-3H14m-2.5 3H14"
	case "account":
		return "M8 2.2a2.9 2.9 0 1 0 0 5.8 2.9 2.9 0 0 0 0-5.8ZM2.6 14c.6-2.6 2.7-3.8 5.4-3.8s4.8 1.2 5.4 3.8"
	case "preferences":
		return ring + "M1.75 8h12.5M8 1.75c-3.4 3.6-3.4 8.9 0 12.5 3.4-3.6 3.4-8.9 0-12.5"
	case "signout":
		return "M6.5 2.5h-4v11h4M6.5 8H14m-3-3 3 3-3 3"
	}
	return ring
}
