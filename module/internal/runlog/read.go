package runlog

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/rules"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

const (
	pageBytes = 1 << 20
	// readPatience is how long a reader waits for XXL-JOB instances.
	readPatience = 2 * time.Second
)

// Attempt is an attempt whose log is to be read.
type Attempt struct {
	rules.Attempt
	Shard int64
	// Open attempts may still write.
	Open bool
}

// mark is how far a reader has come in one attempt's log.
type mark struct {
	offset int64
	// pulled says that an XXL-JOB instance had no more to give after the attempt's end.
	pulled bool
}

// Read returns what follows token in the attempts' logs. The page is Complete if nothing is left for now.
// A line in brackets stands for whatever is gone.
func (l *Logs) Read(ctx context.Context, executorID int64, attempts []Attempt, token string) (page job.LogPage, err error) {
	marks, err := parseToken(token)
	if err != nil {
		return page, err
	}
	unanswered, complete, err := l.catchUp(ctx, executorID, attempts, marks)
	if err != nil {
		return page, err
	}
	page.Complete = complete
	ids := make([]int64, len(attempts))
	for i, a := range attempts {
		ids[i] = a.ID
	}
	err = l.engine.Store.Read(ctx, func(c *store.Conn) error {
		extents, err := c.LogExtents(ids)
		if err != nil {
			return err
		}
		room := int64(pageBytes)
		for _, a := range attempts {
			m, extent, text := marks[a.ID], extents[a.ID], ""
			switch {
			case room > 0 && m.offset < extent:
				text, m.offset, err = readFrom(c, a.ID, m.offset, extent, room)
			case extent == 0 && !a.Open && slices.Contains(unanswered, a.ID):
				text = "[this log is not stored here, and the instance at " + a.Address + " does not answer]\n"
			}
			if err != nil {
				return err
			}
			if text != "" {
				page.Parts = append(page.Parts, job.LogPart{Shard: int(a.Shard), Attempt: int(a.Number), Text: text})
			}
			marks[a.ID] = m
			room -= int64(len(text))
			page.Complete = page.Complete && m.offset >= extent
		}
		return nil
	})
	page.Token = formatToken(attempts, marks)
	return page, err
}

// catchUp pulls the logs that XXL-JOB instances still hold, and reports whether it got to all of them.
func (l *Logs) catchUp(ctx context.Context, executorID int64, attempts []Attempt, marks map[int64]mark) (unanswered []int64, complete bool, err error) {
	var sources []source
	ended := map[int64]bool{}
	for _, a := range attempts {
		if a.Via.KeepsLogs() && !marks[a.ID].pulled {
			sources = append(sources, sourceOf(executorID, a.Attempt))
			ended[a.ID] = !a.Open
		}
	}
	exhausted, err := l.pull(ctx, sources, readPatience)
	for id, answered := range exhausted {
		marks[id] = mark{offset: marks[id].offset, pulled: ended[id]}
		if !answered {
			unanswered = append(unanswered, id)
		}
	}
	return unanswered, len(exhausted) == len(sources), err
}

// readFrom is for a log that goes, or once went, beyond the offset and up to extent.
func readFrom(c *store.Conn, attemptID, offset, extent, limit int64) (_ string, next int64, err error) {
	const partRemoved = "[part of this log was removed to keep within the log budget]\n"
	stretches, err := c.ReadLog(attemptID, offset, limit)
	switch {
	case len(stretches) == 0 && offset == 0:
		return "[this log was removed to keep within the log budget]\n", extent, err
	case len(stretches) == 0:
		return partRemoved, extent, err
	}
	var text strings.Builder
	for _, s := range stretches {
		if s.Start > offset {
			text.WriteString(partRemoved)
		}
		text.WriteString(s.Content)
		offset = s.Start + s.Size
	}
	return text.String(), offset, err
}

// A token is pairs of varints: an attempt's id, and twice its offset plus one if it is pulled.
func formatToken(attempts []Attempt, marks map[int64]mark) string {
	var raw []byte
	for _, a := range attempts {
		if m := marks[a.ID]; m != (mark{}) {
			packed := 2 * m.offset
			if m.pulled {
				packed++
			}
			raw = binary.AppendVarint(binary.AppendVarint(raw, a.ID), packed)
		}
	}
	return base64.RawURLEncoding.EncodeToString(raw)
}

func parseToken(token string) (map[int64]mark, error) {
	raw, err := base64.RawURLEncoding.DecodeString(token)
	marks := map[int64]mark{}
	for rest := strings.NewReader(string(raw)); err == nil && rest.Len() > 0; {
		var id, packed int64
		id, err = binary.ReadVarint(rest)
		if err == nil {
			packed, err = binary.ReadVarint(rest)
		}
		marks[id] = mark{offset: max(0, packed/2), pulled: packed%2 == 1}
	}
	if err != nil {
		return nil, job.Invalid("token", "it is not a token that came with a page of a log")
	}
	return marks, nil
}
