package convert

import (
	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
	"github.com/belfryhq/belfry/module/job"
)

// ApplyToProto refuses an option that it cannot send, since dropping a misspelt dry run would make it real.
func ApplyToProto(v job.Manifest, options []job.ApplyOption) (*belfryv1.ApplyRequest, error) {
	m := ApplyRequestToProto(v)
	for _, option := range options {
		switch option {
		case job.DryRun:
			m.DryRun = true
		case job.Prune:
			m.Prune = true
		default:
			return nil, job.Invalid("options", "%q is neither %s nor %s", option, job.DryRun, job.Prune)
		}
	}
	return m, nil
}

func ApplyFromProto(m *belfryv1.ApplyRequest) (_ job.Manifest, options []job.ApplyOption) {
	if m.GetDryRun() {
		options = append(options, job.DryRun)
	}
	if m.GetPrune() {
		options = append(options, job.Prune)
	}
	return ApplyRequestFromProto(m), options
}
