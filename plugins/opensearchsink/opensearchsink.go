// Package opensearchsink indexes events in OpenSearch or Elasticsearch, through the bulk API.
package opensearchsink

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/internal/outbound"
)

// Config needs URL or URLEnv.
type Config struct {
	// URL is the cluster's, such as "https://search.example:9200". URLEnv names the environment variable that holds it.
	URL    string `json:"url"`
	URLEnv string `json:"url_env"`
	// Index names an index, alias or data stream. In it, {date} stands for an
	// event's day in UTC, such as 2027.03.01. It defaults to "belfry-{date}".
	Index string `json:"index"`

	// Username and Password are for basic authentication. PasswordEnv names the environment variable that holds the latter.
	Username    string `json:"username"`
	Password    string `json:"password"`
	PasswordEnv string `json:"password_env"`
	// APIKey is the encoded form of an Elasticsearch API key. APIKeyEnv names the environment variable that holds it.
	APIKey    string `json:"api_key"`
	APIKeyEnv string `json:"api_key_env"`
	// CAFile has the certificates to trust instead of the system's, in PEM format.
	CAFile string `json:"ca_file"`
}

// Sink is a [job.Sink].
type Sink struct {
	client *outbound.Client
	index  string
	// prepared has the indices that need no more creating.
	prepared map[string]bool
	// stream and finished number the events. An event keeps its number through retries, which makes them harmless.
	stream   string
	finished int
}

var _ job.Sink = (*Sink)(nil)

// New checks the configuration. It makes no call.
func New(cfg Config) (*Sink, error) {
	u, err := outbound.URL(cfg.URL, cfg.URLEnv)
	if err != nil {
		return nil, err
	}
	password, err := outbound.Secret("password", cfg.Password, cfg.PasswordEnv)
	if err != nil {
		return nil, err
	}
	key, err := outbound.Secret("api_key", cfg.APIKey, cfg.APIKeyEnv)
	if err != nil {
		return nil, err
	}
	s := &Sink{index: cmp.Or(cfg.Index, "belfry-{date}"), prepared: map[string]bool{}, stream: rand.Text()[:16]}
	name := strings.ReplaceAll(s.index, "{date}", "0")
	credential, authorization := key, ""
	switch {
	case name != strings.ToLower(name) || strings.ContainsAny(name, `\/*?"<>|,#:{}% `) || strings.ContainsAny(name[:1], "_-+.") || len(name) > 200:
		return nil, job.Invalid("index", "%q is no index name; write it like belfry-{date}, in lower case", s.index)
	case key != "" && cfg.Username != "":
		return nil, job.Invalid("api_key", "give an API key or a username, not both")
	case cfg.Username == "" && password != "":
		return nil, job.Invalid("username", "it is needed beside the password")
	case cfg.Username != "" && password == "":
		return nil, job.Invalid("password", "it is needed beside the username")
	case key != "":
		authorization = "ApiKey " + key
	case password != "":
		credential = base64.StdEncoding.EncodeToString([]byte(cfg.Username + ":" + password))
		authorization = "Basic " + credential
	}
	if s.client, err = outbound.NewClient(u, cfg.CAFile, password, credential); err != nil {
		return nil, err
	}
	s.client.Authorization = authorization
	return s, nil
}

// Write returns a [job.RejectedError] if some events were rejected for good and the others are stored.
func (s *Sink) Write(ctx context.Context, events []job.Event) error {
	var rejections []error
	// size shrinks until the cluster, or a proxy before it, accepts the requests.
	for done, size := 0, maxRequest; done < len(events); {
		body, count, err := s.encode(ctx, events[done:], s.finished+done, size)
		if err != nil {
			return err
		}
		rejected, err := s.bulk(ctx, body, count)
		switch tooLarge := outbound.Status(err) == http.StatusRequestEntityTooLarge; {
		case tooLarge && count > 1:
			size = min(size, len(body)) / 2
			continue
		case tooLarge:
			rejected = []error{fmt.Errorf("one has %d bytes: %w", len(body), err)}
			size = maxRequest // it was the event's fault
		case err != nil:
			clear(s.prepared) // the same cause may have kept an index from being created
			return err
		}
		rejections = append(rejections, rejected...)
		done += count
	}
	s.finished += len(events)
	if len(rejections) > 0 {
		return &job.RejectedError{Count: len(rejections), Cause: rejections[0]}
	}
	return nil
}

// prepare creates an index, because one that creates itself takes a first log
// line such as "2027-03-01" for a date and then rejects every line that is none.
func (s *Sink) prepare(ctx context.Context, index string) error {
	const settings = `{"mappings":{"date_detection":false,"properties":{"@timestamp":{"type":"date"},"at":{"type":"date"},` +
		`"scheduled_at":{"type":"date"},"audit":{"properties":{"at":{"type":"date"}}}}}}`
	if s.prepared[index] {
		return nil
	}
	_, err := s.client.Do(ctx, outbound.Request{Method: http.MethodPut, Path: index, Header: http.Header{"Content-Type": {"application/json"}}, Body: []byte(settings)})
	// Any other refusal means that it exists, is a data stream, or is someone else's to create.
	if status := outbound.Status(err); err != nil && (status/100 != 4 || status == http.StatusUnauthorized || status == http.StatusTooManyRequests) {
		return err
	}
	s.prepared[index] = true
	return nil
}

// Close ends the idle connections.
func (s *Sink) Close() error { return s.client.Close() }
