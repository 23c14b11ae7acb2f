package rules

import (
	"fmt"
	"strings"

	"github.com/belfryhq/belfry/module/internal/work"
	"github.com/belfryhq/belfry/module/job"
)

// resultsInShards stands for the result of a step whose run had shards. It is stored, and never shown.
const resultsInShards = "\n[no result: each shard has its own]"

// ShownResult returns a stored result as callers see it.
func ShownResult(stored string) string {
	if stored == resultsInShards {
		return ""
	}
	return stored
}

// stepField is what a variable reads of an earlier step.
type stepField string

const (
	// stepResultField is only ever a whole result, but for the error that a step for failures is given.
	stepResultField stepField = "result"
	// stepMessageField is the result or the error, as it is shown.
	stepMessageField stepField = "message"
	stepStateField   stepField = "state"
)

// stepVariable reads the name of a variable such as steps.NAME.result or steps.NAME.result_json.
func stepVariable(variable string) (step string, field stepField, ok bool) {
	rest, isStep := strings.CutPrefix(strings.TrimSuffix(variable, "_json"), "steps.")
	for _, field := range []stepField{stepResultField, stepMessageField, stepStateField} {
		step, found := strings.CutSuffix(rest, "."+string(field))
		if found && isStep {
			return step, field, true
		}
	}
	return "", "", false
}

// readStep returns a field of a step that has ended, for a later step that runs on the given condition.
func readStep(earlier *run, name string, field stepField, when job.When) (string, error) {
	switch {
	case field == stepStateField:
		return string(earlier.State), nil
	case earlier.AfterFailure && field == stepResultField && when != job.OnFailure:
		return "", fmt.Errorf("step %s was skipped because an earlier one did not succeed, and so has no result", name)
	case earlier.State == job.Skipped:
		return "", nil
	case field == stepMessageField:
		return ShownResult(earlier.Result()), nil
	case earlier.State != job.Succeeded && when == job.OnFailure:
		return earlier.Error, nil
	case earlier.State != job.Succeeded:
		return "", fmt.Errorf("step %[1]s ended as %[2]s, and so has no result; to read its error, use ${belfry.steps.%[1]s.message}", name, earlier.State)
	case earlier.Output == resultsInShards:
		return "", fmt.Errorf("step %s ran as shards, and so has no result of its own", name)
	}
	why := work.WhyCut(earlier.Output)
	if why != "" {
		return "", fmt.Errorf("the result of step %s is not whole: %s", name, why)
	}
	return earlier.Output, nil
}
