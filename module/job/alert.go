package job

import "time"

// AlertKind says what has happened.
type AlertKind string

const (
	// AlertFailed, AlertTimedOut and AlertLost are about a run's end, after all its retries.
	AlertFailed   AlertKind = "failed"
	AlertTimedOut AlertKind = "timed_out"
	AlertLost     AlertKind = "lost"
	AlertMissed   AlertKind = "missed"
	// AlertQueueFull says that a due time was skipped, or a trigger refused, for want of room.
	AlertQueueFull AlertKind = "queue_full"
	// AlertStuck says that an attempt is still at work 30 seconds after it was told to stop. It needs no place in Alerts.On.
	AlertStuck AlertKind = "stuck"
	// AlertNoInstance says that an executor has had no instance for a minute.
	AlertNoInstance AlertKind = "no_instance"
	// AlertRecovered follows another alert once a run has succeeded, an instance has joined, the database is back, or a problem has ended.
	AlertRecovered AlertKind = "recovered"

	// AlertSlow, AlertNoSuccess and AlertItems are switched on by their thresholds in [Alerts].
	AlertSlow      AlertKind = "slow"
	AlertNoSuccess AlertKind = "no_success"
	AlertItems     AlertKind = "items"

	// AlertDatabase says that a node has not been able to use its database for 30 seconds. It goes to every channel.
	AlertDatabase AlertKind = "database"
	// AlertProblem tells of any other [Problem]. It goes to every channel.
	AlertProblem AlertKind = "problem"
	AlertTest    AlertKind = "test"

	// AlertNone, as all of Alerts.On, leaves only the alerts that have thresholds.
	AlertNone AlertKind = "none"
)

// Alerts are a job's alert rules, or an executor's defaults for its jobs. A job's fields that are set replace its executor's.
type Alerts struct {
	// Off sends none.
	Off bool `json:"off,omitempty"`
	// On defaults to failed, timed_out, lost, missed, queue_full and, while an executor's runs wait for one, no_instance. It may also have recovered.
	On []AlertKind `json:"on,omitempty"`
	// SlowAfter is how long a run may go on, retries included.
	SlowAfter Duration `json:"slow_after,omitempty"`
	// NoSuccessFor is how long a job that is not paused may go without a successful run.
	NoSuccessFor Duration `json:"no_success_for,omitempty"`
	// MinItems is the fewest items that a successful run must report as succeeded.
	MinItems int `json:"min_items,omitempty"`
	// FailedItems alerts for a successful run that reports this many failed items, or more.
	FailedItems int `json:"failed_items,omitempty"`
	// Channels defaults to all.
	Channels []string `json:"channels,omitempty"`
	// Emails are more recipients, for the channels that send e-mail.
	Emails []string `json:"emails,omitempty"`
}

// Alert is one kind of thing that has happened to one job, once or several times.
type Alert struct {
	Kind AlertKind `json:"kind"`
	// Title is one line, such as "billing/close-day failed 3 times". It and Text hold users' text, which must stay text.
	Title string `json:"title"`
	// Text is about the latest time, such as the run's error. It has at most 2 KiB.
	Text     string `json:"text,omitempty"`
	Executor string `json:"executor,omitempty"`
	Job      string `json:"job,omitempty"`
	// Run is the latest run's id, and URL its page, if the scheduler has a PublicURL.
	Run int64  `json:"run,omitempty"`
	URL string `json:"url,omitempty"`
	// Count is how often it happened from FirstAt to LastAt.
	Count   int64     `json:"count"`
	FirstAt time.Time `json:"first_at"`
	LastAt  time.Time `json:"last_at"`
	// Emails are those of the job's rules.
	Emails []string `json:"emails,omitempty"`
	// Recipient, if set, is the only one to send it to: an earlier call named them in [PartlySent].
	Recipient string `json:"recipient,omitempty"`
}
