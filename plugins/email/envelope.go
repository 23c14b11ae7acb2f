package email

import (
	"fmt"
	"net/mail"
	"slices"
	"strings"

	gomail "github.com/wneessen/go-mail"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/internal/describe"
)

// envelope is one recipient's share of a batch.
type envelope struct {
	to string
	// mailbox is the bare address in lower case, by which two spellings are one recipient.
	mailbox    string
	configured bool
	alerts     []job.Alert
	// indexes has the alerts' places in the batch.
	indexes []int
	failure error
}

// groupByRecipient shares out the alerts. The configured recipients come first.
func groupByRecipient(configured []string, alerts []job.Alert) (envelopes []*envelope) {
	byMailbox := map[string]*envelope{}
	envelopeTo := func(to string) *envelope {
		mailbox := to
		if parsed, err := mail.ParseAddress(to); err == nil {
			mailbox = strings.ToLower(parsed.Address)
		}
		if byMailbox[mailbox] == nil {
			byMailbox[mailbox] = &envelope{to: to, mailbox: mailbox}
			envelopes = append(envelopes, byMailbox[mailbox])
		}
		return byMailbox[mailbox]
	}
	for _, to := range configured {
		envelopeTo(to).configured = true
	}
	for i, a := range alerts {
		for _, to := range slices.Concat(configured, a.Emails) {
			l := envelopeTo(to)
			if (a.Recipient == "" || a.Recipient == l.mailbox) && !slices.Contains(l.indexes, i) {
				l.alerts = append(l.alerts, a)
				l.indexes = append(l.indexes, i)
			}
		}
	}
	return slices.DeleteFunc(envelopes, func(l *envelope) bool { return len(l.alerts) == 0 })
}

func (c *Channel) compose(to string, alerts []job.Alert) (*gomail.Msg, error) {
	message := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	message.FromMailAddress(c.from)
	if err := message.To(to); err != nil {
		return nil, err
	}
	subject := c.prefix + " " + describe.Cut(alerts[0].Title, 200)
	if len(alerts) > 1 {
		subject += fmt.Sprintf(", and %d more", len(alerts)-1)
	}
	// A reader would decode what follows "=?" into any text, line breaks too.
	message.Subject(strings.ReplaceAll(describe.OneLine(subject), "=?", "= ?"))
	message.SetGenHeader("Auto-Submitted", "auto-generated")

	var body strings.Builder
	for _, a := range alerts {
		for _, part := range []string{describe.OneLine(a.Title), describe.When(a), describe.Quoted(a.Text), a.URL} {
			if part != "" {
				body.WriteString(part + "\n")
			}
		}
		body.WriteString("\n")
	}
	message.SetBodyString(gomail.TypeTextPlain, body.String())
	return message, nil
}
