package main

// These tables say where the released messages do not simply mirror the Go types.
var (
	// clientOnly are the methods of job.API that the client builds by hand on other calls.
	clientOnly = []string{"ForceCancelRun", "ListScriptVersions"}

	// wireOnly are the fields that no Go field stands for. Code written by hand reads and sets them.
	wireOnly = []string{"TriggerRequest.wait", "ApplyRequest.dry_run", "ApplyRequest.prune", "CancelRunRequest.force"}

	// inlined are the types without a message. Their fields join those around them, with this prefix.
	inlined = map[string]string{"job.Ref": "", "job.Page": "page_"}

	// unsetWhenZero are the messages that are left out for a zero value. For unsetWhenEmpty, an empty list counts as nil.
	unsetWhenZero  = []string{"Alerts", "Progress", "Retention", "Retry", "Scope"}
	unsetWhenEmpty = []string{"Shards"}

	// ownConverters are the messages whose converters are written by hand.
	ownConverters = []string{"Phrase", "Trace", "Triggered"}

	// converterNames are for the messages whose own name is taken in package convert.
	converterNames = map[string]string{"Script": "ScriptValue"}
)
