package job

import "time"

// Executor is a named service that runs jobs.
type Executor struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Token is what remote instances must present, and what XXL-JOB instances
	// are sent. It is never read back, and empty keeps the stored one. An
	// executor without a token admits no remote instance.
	Token string `json:"token,omitempty"`
	// MaxRunning limits the attempts running at once over all its jobs. Zero is no limit.
	MaxRunning int `json:"max_running,omitempty"`
	// Addresses are XXL-JOB instances entered by hand. They need send no heartbeat.
	Addresses []string `json:"addresses,omitempty"`
	// Labels gives labels to XXL-JOB instances, which cannot announce any, by address.
	Labels map[string]map[string]string `json:"labels,omitempty"`
	// Alerts are the defaults of its jobs.
	Alerts Alerts `json:"alerts,omitzero"`
	// Clear is for Apply, which keeps the stored value of a setting that is zero here unless
	// this names it: "description", "max_running", "addresses", "labels" or "alerts".
	Clear []string `json:"-"`
	// Jobs are saved with the executor. Lists of executors leave them out.
	Jobs []Definition `json:"jobs,omitempty"`
}

// ExecutorInfo is an executor as it stands.
type ExecutorInfo struct {
	Executor Executor `json:"executor"`
	HasToken bool     `json:"has_token"`
	// Rotating says that its previous token is still valid.
	Rotating  bool           `json:"rotating,omitempty"`
	Instances []InstanceInfo `json:"instances,omitempty"`
	// AbsentDrains are the drains whose address has no live instance, newest first.
	AbsentDrains []Drain `json:"absent_drains,omitempty"`
	// Unreadable is why Executor may lack a setting, as when a later version has saved it.
	Unreadable string `json:"unreadable,omitempty"`
}

// Drain keeps new work from every instance of an executor that has an address, now or later, until it is ended.
type Drain struct {
	// InstanceID is that of the instance that was drained. [API.DrainInstance] takes it to end the drain.
	InstanceID int64     `json:"instance_id"`
	Address    string    `json:"address"`
	DrainedAt  time.Time `json:"drained_at,omitzero"`
}

// InstanceKind says how an instance gets its work.
type InstanceKind string

const (
	// InstanceInProcess is a host's own handlers.
	InstanceInProcess InstanceKind = "in_process"
	// InstanceGo connects out to a node.
	InstanceGo InstanceKind = "go"
	// InstanceXXLJob is a stock XXL-JOB executor, which nodes call.
	InstanceXXLJob InstanceKind = "xxl_job"
)

// InstanceInfo is one live process of an executor.
type InstanceInfo struct {
	ID      int64        `json:"id"`
	Kind    InstanceKind `json:"kind"`
	Address string       `json:"address"`
	// Handlers is empty for an XXL-JOB instance, which does not announce them.
	Handlers []string          `json:"handlers,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"`
	// Capacity is zero for an XXL-JOB instance.
	Capacity int  `json:"capacity,omitempty"`
	Running  int  `json:"running"`
	Draining bool `json:"draining,omitempty"`
	// OldToken says that it has not yet been seen with its executor's new token.
	OldToken bool `json:"old_token,omitempty"`
}

// NodeInfo is one process that runs the scheduler.
type NodeInfo struct {
	ID        int64     `json:"id"`
	Name      string    `json:"name"`
	APIOnly   bool      `json:"api_only,omitempty"`
	StartedAt time.Time `json:"started_at"`
	// Unreachable lists the instances that this node fails to connect to.
	Unreachable []string `json:"unreachable,omitempty"`
	// Plugins are at most a few seconds old.
	Plugins []PluginInfo `json:"plugins,omitempty"`
	// Problems are those that this node reports.
	Problems []Problem `json:"problems,omitempty"`
}
