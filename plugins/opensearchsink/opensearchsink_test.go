package opensearchsink_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/opensearchsink"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// cluster answers the bulk API as its reference says.
type cluster struct {
	sync.Mutex
	stored        map[string]string // texts by index and id
	refuse        map[string]int    // an item's status by its text
	itemError     string
	status        int // of a whole request
	maxRequest    int64
	authorization string
}

func (c *cluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.Lock()
	defer c.Unlock()
	c.authorization = r.Header.Get("Authorization")
	switch {
	case r.Method == http.MethodPut:
		http.Error(w, "resource_already_exists_exception", http.StatusBadRequest)
		return
	case r.URL.Path != "/search/_bulk" || r.Header.Get("Content-Type") != "application/x-ndjson":
		http.NotFound(w, r)
		return
	case r.ContentLength > c.maxRequest:
		w.WriteHeader(http.StatusRequestEntityTooLarge)
		return
	case c.status != 0:
		http.Error(w, "you sent "+c.authorization, c.status)
		return
	}
	var items []string
	for lines := json.NewDecoder(r.Body); lines.More(); {
		var action struct{ Create map[string]string }
		var e job.Event
		if err := errors.Join(lines.Decode(&action), lines.Decode(&e)); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		key, status := action.Create["_index"]+"/"+action.Create["_id"], c.refuse[e.Text]
		if _, exists := c.stored[key]; exists {
			status = http.StatusConflict
		} else if status == 0 {
			c.stored[key], status = e.Text, http.StatusCreated
		}
		items = append(items, fmt.Sprintf(`{"create":{"status":%d,"error":%s}}`, status, c.itemError))
	}
	fmt.Fprintf(w, `{"items":[%s]}`, strings.Join(items, ","))
}

func (c *cluster) texts() (texts []string) {
	c.Lock()
	defer c.Unlock()
	for key, text := range c.stored {
		if strings.HasPrefix(key, "belfry-2027.03.01/") {
			texts = append(texts, text)
		}
	}
	slices.Sort(texts)
	return texts
}

func start(t *testing.T, cfg opensearchsink.Config) (c *cluster, write func(texts ...string) error) {
	c = &cluster{stored: map[string]string{}, refuse: map[string]int{}, itemError: `{"type":"mapper_parsing_exception"}`, maxRequest: 10 << 20}
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	cfg.URL = server.URL + "/search/"
	sink, err := opensearchsink.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = sink.Close() })
	return c, func(texts ...string) error {
		var events []job.Event
		for _, text := range texts {
			events = append(events, job.Event{Kind: job.EventLog, At: time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC), Text: text})
		}
		return sink.Write(t.Context(), events)
	}
}

func TestRetriesDoubleNothingAndEqualLinesAreKept(t *testing.T) {
	c, write := start(t, opensearchsink.Config{})
	c.refuse["b"] = http.StatusTooManyRequests
	if err := write("a", "a", "b"); err == nil || errors.Is(err, job.ErrInvalid) {
		t.Fatalf("a busy shard gave %v", err)
	}
	clear(c.refuse)
	retried, equal := write("a", "a", "b"), write("a", "a", "b")
	if got := strings.Join(c.texts(), ""); got != "aaaabb" || retried != nil || equal != nil {
		t.Errorf("stored %s; %v; %v", got, retried, equal)
	}
}

func TestAbandonedBatchHidesNoLaterEvent(t *testing.T) {
	c, write := start(t, opensearchsink.Config{})
	c.refuse["b"] = http.StatusServiceUnavailable
	abandoned, later := write("a", "b"), write("c")
	if got := strings.Join(c.texts(), ""); got != "ac" || abandoned == nil || later != nil {
		t.Errorf("stored %s; %v; %v", got, abandoned, later)
	}
}

func TestRejectionIsFinalOnlyOnceTheRestIsStored(t *testing.T) {
	c, write := start(t, opensearchsink.Config{})
	c.refuse["a"], c.refuse["b"] = http.StatusBadRequest, http.StatusTooManyRequests
	if err := write("a", "b", "c"); err == nil || errors.Is(err, job.ErrInvalid) {
		t.Fatalf("got %v", err)
	}
	delete(c.refuse, "b")
	err := write("a", "b", "c")
	if !errors.Is(err, job.ErrInvalid) || !strings.Contains(err.Error(), "1 of the events") || !strings.Contains(err.Error(), "mapper_parsing_exception") {
		t.Errorf("got %v", err)
	}
	if got := strings.Join(c.texts(), ""); got != "bc" {
		t.Errorf("stored %s", got)
	}
}

func TestOnlyAnEventThatDoesNotFitTheMappingIsGivenUp(t *testing.T) {
	for _, want := range []struct {
		final     bool
		itemError string
	}{
		{false, `{"type":"validation_exception","reason":"this cluster currently has [1000]/[1000] maximum shards open;"}`},
		{false, `{"type":"illegal_argument_exception","reason":"no write index is defined for alias [belfry]"}`},
		{false, `{"type":"index_closed_exception","reason":"closed"}`},
		{false, `{"type":"document_parsing_exception","caused_by":{"reason":"Limit of total fields [9] has been exceeded"}}`},
		{false, `{"type":"some_new_exception"}`},
		{true, `{"type":"document_parsing_exception","reason":"failed to parse field [text]. Preview of field's value: 'Limit of mine'"}`},
		{true, `{"type":"illegal_argument_exception","reason":"Document contains at least one immense term"}`},
	} {
		c, write := start(t, opensearchsink.Config{})
		c.refuse["a"], c.itemError = http.StatusBadRequest, want.itemError
		err := write("a", "b")
		if err == nil || errors.Is(err, job.ErrInvalid) != want.final {
			t.Errorf("%s: got %v", want.itemError, err)
		}
	}
}

func TestLargeBatchIsSplit(t *testing.T) {
	c, write := start(t, opensearchsink.Config{})
	if err := write(slices.Repeat([]string{strings.Repeat("x", 64<<10)}, 170)...); err != nil || len(c.texts()) != 170 {
		t.Errorf("stored %d, %v", len(c.texts()), err)
	}
}

func TestSmallLimitOnRequestsLosesOnlyAnEventThatExceedsIt(t *testing.T) {
	c, write := start(t, opensearchsink.Config{})
	c.maxRequest = 2000
	texts := slices.Repeat([]string{"a"}, 100)
	if err := write(texts...); err != nil || len(c.texts()) != 100 {
		t.Errorf("stored %d, %v", len(c.texts()), err)
	}
	texts[50] = strings.Repeat("x", 2000)
	if err := write(texts...); !errors.Is(err, job.ErrInvalid) || len(c.texts()) != 199 {
		t.Errorf("stored %d, %v", len(c.texts()), err)
	}
}

func TestRefusedRequests(t *testing.T) {
	t.Setenv("BELFRY_TEST_KEY", "aHVzaA==")
	for want, cfg := range map[string]opensearchsink.Config{
		"Basic YW5uOmh1c2g=": {Username: "ann", Password: "hush"},
		"ApiKey aHVzaA==":    {APIKeyEnv: "BELFRY_TEST_KEY"},
	} {
		c, write := start(t, cfg)
		for status, final := range map[int]bool{200: false, 400: false, 401: false, 403: false, 413: true, 429: false, 503: false} {
			c.status = status
			err := write("a")
			if err == nil || errors.Is(err, job.ErrInvalid) != final || !strings.HasSuffix(err.Error(), " ***") || c.authorization != want {
				t.Errorf("%d with %q: %v", status, c.authorization, err)
			}
		}
	}
}

func TestBadConfig(t *testing.T) {
	const url = "https://search.example"
	for key, cfg := range map[string]opensearchsink.Config{
		"url": {URL: "search:9200"}, "index": {URL: url, Index: "Belfry"}, "username": {URL: url, Password: "p"},
		"password": {URL: url, Username: "u"}, "api_key": {URL: url, Username: "u", APIKey: "k"}, "ca_file": {URL: url, CAFile: t.TempDir()},
	} {
		_, err := opensearchsink.New(cfg)
		if e, ok := errors.AsType[*job.Error](err); !ok || e.Field != key {
			t.Errorf("%s: got %v", key, err)
		}
	}
}
