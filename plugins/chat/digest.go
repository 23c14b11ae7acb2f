package chat

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/internal/describe"
)

// digest is a message in no particular format. Its users' text is defused.
type digest struct {
	// heading has the word "Belfry", for robots that let messages through by keyword.
	heading string
	entries []entry
}

type entry struct{ text, url string }

// defused returns a copy of the alerts whose texts are safe to show.
func defused(alerts []job.Alert) []job.Alert {
	alerts = slices.Clone(alerts)
	for i, a := range alerts {
		alerts[i].Title = describe.Cut(defuse(describe.OneLine(a.Title)), 400)
		alerts[i].Text = defuse(describe.Quoted(a.Text))
	}
	return alerts
}

// digests yields ever shorter messages. The alerts' texts shrink first, then the links go, and then the last alerts.
func digests(alerts []job.Alert) iter.Seq[digest] {
	return func(yield func(digest) bool) {
		for _, textSize := range []int{2400, 1200, 400, 120, 0} {
			if !yield(newDigest(alerts, len(alerts), textSize, true)) {
				return
			}
		}
		for shown := len(alerts); shown > 0; shown-- {
			if !yield(newDigest(alerts, shown, 0, false)) {
				return
			}
		}
	}
}

func newDigest(alerts []job.Alert, shown, textSize int, links bool) digest {
	d := digest{heading: "Belfry alert"}
	if shown < len(alerts) {
		d.heading = fmt.Sprintf("Belfry: %d of %d alerts; the rest follow", shown, len(alerts))
	} else if shown > 1 {
		d.heading = fmt.Sprintf("Belfry: %d alerts", shown)
	}
	for _, a := range alerts[:shown] {
		e := entry{text: "• " + a.Title}
		if textSize > 0 {
			e.text = strings.TrimSpace(e.text + "\n" + describe.When(a) + "\n" + describe.Cut(a.Text, textSize))
		}
		if links {
			e.url = a.URL
		}
		d.entries = append(d.entries, e)
	}
	return d
}

// defuse changes what these services act on even in a plain message, and for
// which they have no escape: mentions, tags, and links, labelled or bare.
func defuse(text string) string {
	return strings.NewReplacer("@", "＠", "<", "＜", ">", "＞", "](", "] (", "://", "[:]//", "www.", "www[.]").Replace(text)
}

// plain is the digest as one text.
func (d digest) plain() string {
	lines := []string{d.heading}
	for _, e := range d.entries {
		lines = append(lines, e.text)
		if e.url != "" {
			lines = append(lines, e.url)
		}
	}
	return strings.Join(lines, "\n")
}
