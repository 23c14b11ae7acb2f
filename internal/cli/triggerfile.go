package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/belfryhq/belfry/module/job"
)

func (c triggerCommand) runFile(ctx context.Context, api job.API, s Streams) error {
	triggers, places, err := c.readTriggers(ctx, s)
	if err != nil {
		return err
	}
	var made []int64
	answered := 0
	for batch := range slices.Chunk(triggers, job.MaxTriggers) {
		results, err := api.TriggerMany(ctx, batch)
		if err != nil {
			return fmt.Errorf("stopped at %s: %w", places[answered], err)
		}
		for _, result := range results {
			if result.Err != nil {
				s.notef("%s: %v", places[answered], result.Err)
			} else {
				made = append(made, result.Run.ID)
			}
			if err := s.linef("%s", choose(result.Err == nil, number(result.Run.ID), "-")); err != nil {
				return err
			}
			answered++
		}
		if len(triggers) > job.MaxTriggers {
			s.notef("sent %d of %d", answered, len(triggers))
		}
	}
	if len(made) < len(triggers) {
		err = fmt.Errorf("%d of %d triggers made no run", len(triggers)-len(made), len(triggers))
	}
	if c.Wait {
		err = errors.Join(err, awaitRuns(ctx, api, s, made))
	}
	return err
}

// readTriggers reads the whole file before anything is sent, and returns each trigger's file and line too.
func (c triggerCommand) readTriggers(ctx context.Context, s Streams) (triggers []job.Trigger, places []string, _ error) {
	name := fileName(string(c.File))
	data, err := readFile(ctx, string(c.File), s.In)
	if err != nil {
		return nil, nil, err
	}
	if len(data) > job.MaxRequestBytes {
		return nil, nil, fmt.Errorf("%s: the file is larger than %d MiB; split it", name, job.MaxRequestBytes>>20)
	}
	for i, line := range strings.Split(textOf(data), "\n") {
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		place := fmt.Sprintf("%s:%d", name, i+1)
		t, err := parseTrigger(line, c.Job)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", place, err)
		}
		triggers = append(triggers, t)
		places = append(places, place)
	}
	if len(triggers) == 0 {
		s.notef("%s holds no trigger", name)
	}
	return triggers, places, nil
}

func parseTrigger(line string, usual jobName) (job.Trigger, error) {
	var fields struct {
		Job    jobName      `json:"job"`
		Params *jsonText    `json:"params"`
		Key    jsonText     `json:"key"`
		Delay  job.Duration `json:"delay"`
		At     localTime    `json:"at"`
	}
	const form = `write one object a line, such as {"job":"billing/remind","params":"17","key":"k","delay":"5m"}`
	if !utf8.ValidString(line) {
		return job.Trigger{}, errors.New("the line is not UTF-8; save the file as UTF-8")
	}
	if line[0] != '{' || !json.Valid([]byte(line)) {
		return job.Trigger{}, errors.New("the line is not a JSON object; " + form)
	}
	decoder := json.NewDecoder(strings.NewReader(line))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&fields); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			err = fmt.Errorf("%s must be a string", wrong.Field)
		}
		return job.Trigger{}, fmt.Errorf("%s; %s", strings.TrimPrefix(err.Error(), "json: "), form)
	}
	name := cmp.Or(fields.Job, usual)
	if name == (jobName{}) {
		return job.Trigger{}, errors.New(`no job is named; add "job":"EXECUTOR/JOB", or name one on the command line`)
	}
	return job.Trigger{
		Job: name.ref, Params: (*string)(fields.Params), IdempotencyKey: string(fields.Key), Delay: time.Duration(fields.Delay), At: fields.At.instant,
	}, nil
}

// jsonText is a JSON string's content, or any other value as compact JSON.
type jsonText string

func (t *jsonText) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || string(data) == "null" {
		return json.Unmarshal(data, (*string)(t))
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, data)
	*t = jsonText(compact.String())
	return err
}
