package rpc

import (
	"path"

	"github.com/belfryhq/belfry/module/job"
)

// requestLimit returns the most bytes of a method's request. Each has room for the largest
// input that is valid, also in JSON, where one byte of text can take six.
func requestLimit(procedure string) int {
	switch path.Base(procedure) {
	case "Apply", "ImportXXLJob", "CreateExecutor", "TriggerMany":
		return job.MaxRequestBytes
	case "CreateJob", "UpdateJob":
		return 10 << 20
	case "UpdateExecutor", "ListRights", "ReadLog", "WatchRun": // a log's token has a place for each attempt
		return 4 << 20
	case "Trigger", "PreviewSchedule":
		return 512 << 10
	}
	return 64 << 10
}
