package job

// PluginKind names one of the interfaces through which Belfry is extended.
type PluginKind string

// The kinds.
const (
	PluginAuthenticator PluginKind = "authenticator"
	PluginSink          PluginKind = "sink"
	PluginGateway       PluginKind = "gateway"
	PluginChannel       PluginKind = "channel"
)

// PluginInfo is how an [Authenticator], [Sink], [Gateway] or [Channel] does on one node.
type PluginInfo struct {
	Kind PluginKind `json:"kind"`
	Name string     `json:"name"`
	// Problem is empty while it works.
	Problem string `json:"problem,omitempty"`
	// Restarts counts those of its process, if it has one.
	Restarts int64 `json:"restarts,omitempty"`
	// Dropped counts the events that a sink has lost, or the alerts that a channel did not take within a day.
	Dropped int64 `json:"dropped,omitempty"`
}

// Supervised is implemented by a plugin that runs in a process of its own.
type Supervised interface {
	// Health returns its Name, Problem and Restarts, without waiting.
	Health() PluginInfo
}
