package jobfile

import (
	"encoding/json"
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/belfryhq/belfry/internal/wording"
	"github.com/belfryhq/belfry/module/job"
)

// A file has one key, every, for two fields of a schedule: "1d" is EveryDays, and "24h" is Every.
type (
	schedule struct {
		job.Schedule
		Interval *interval `json:"every"`
	}
	interval job.Schedule
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (i *interval) UnmarshalText(text []byte) error {
	parsed, err := wording.ParseEvery(string(text))
	*i = interval(parsed)
	return err
}

func (d definition) readSchedules() (schedules []job.Schedule, _ error) {
	for i, s := range d.Schedules {
		if s.Interval != nil && s.EveryDays != 0 {
			return nil, d.Place.Errorf(fmt.Sprintf("schedules[%d].every_days", i), "give every or every_days, not both")
		}
		if s.Interval != nil {
			s.Every, s.EveryDays = s.Interval.Every, s.Interval.EveryDays
		}
		schedules = append(schedules, s.Schedule)
	}
	return schedules, nil
}

// respellEvery rewrites those fields in an item of a list. Of such items only schedules have them.
func respellEvery(item *yaml.Node) {
	for i := 0; item.Kind == yaml.MappingNode && i < len(item.Content); i += 2 {
		key, value := item.Content[i], item.Content[i+1]
		var s job.Schedule
		switch key.Value {
		case "every":
			_ = s.Every.UnmarshalText([]byte(value.Value)) // it was just encoded
		case "every_days":
			_ = json.Unmarshal([]byte(value.Value), &s.EveryDays)
		default:
			continue
		}
		key.Value = "every"
		*value = *textNode(wording.EveryText(s))
	}
}
