package opensearchsink

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/job"
	"github.com/belfryhq/belfry/plugins/internal/outbound"
)

// maxRequest is well under the 10 MiB that small hosted clusters accept.
const maxRequest = 4 << 20

type document struct {
	// Timestamp is what data streams and dashboards go by.
	Timestamp time.Time `json:"@timestamp"`
	job.Event
}

// encode returns a request of about size bytes, with at least one event, numbered from first on, and prepares their indices.
func (s *Sink) encode(ctx context.Context, events []job.Event, first, size int) (body []byte, count int, err error) {
	for ; count < len(events) && len(body) <= size; count++ {
		e := events[count]
		index := strings.ReplaceAll(s.index, "{date}", e.At.UTC().Format("2006.01.02"))
		if err := s.prepare(ctx, index); err != nil {
			return nil, 0, err
		}
		source, err := json.Marshal(document{e.At, e})
		if err != nil {
			return nil, 0, job.Errorf(job.ErrInvalid, "%v", err)
		}
		// The checksum tells apart the events that take over the numbers of an abandoned batch.
		body = fmt.Appendf(body, `{"create":{"_index":%q,"_id":"%s-%012x-%08x"}}`+"\n%s\n",
			index, s.stream, first+count, crc32.ChecksumIEEE(source), source)
	}
	return body, count, nil
}

type bulkReply struct {
	Items []struct {
		Create struct {
			Status int
			Error  itemError
		}
	}
}

type itemError struct {
	Type, Reason string
	CausedBy     struct{ Reason string } `json:"caused_by"`
}

// blamesTheEvent lists what does not fit an index's mapping. The status is no guide: 400 also
// stands for a closed index, a missing pipeline, or a limit on shards or fields, which all pass.
func (e itemError) blamesTheEvent() bool {
	// A reason may go on to quote the event, so only its beginning counts.
	switch e.Type {
	case "mapper_parsing_exception", "document_parsing_exception", "strict_dynamic_mapping_exception":
		return !strings.HasPrefix(cmp.Or(e.CausedBy.Reason, e.Reason), "Limit of ")
	default:
		return strings.HasPrefix(e.Reason, "Document contains at least one immense term")
	}
}

// bulk reads every item's status, since the request's is 200 even if they all fail. It returns the reason for each event that can never be stored.
func (s *Sink) bulk(ctx context.Context, body []byte, count int) (rejections []error, err error) {
	brief := url.Values{"filter_path": {"items.*.status,items.*.error.type,items.*.error.reason,items.*.error.caused_by.reason,error"}}
	raw, err := s.client.Do(ctx, outbound.Request{Path: "_bulk", Query: brief, Header: http.Header{"Content-Type": {"application/x-ndjson"}}, Body: body})
	if err != nil {
		return nil, err
	}
	var reply bulkReply
	if json.Unmarshal(raw.Body, &reply) != nil || len(reply.Items) != count {
		return nil, s.client.Refusal("with no bulk reply: " + string(raw.Body))
	}
	for _, item := range reply.Items {
		result := item.Create
		if result.Status/100 == 2 || result.Status == http.StatusConflict { // an earlier try stored it
			continue
		}
		reason := s.client.Refusal(fmt.Sprintf("%d %s: %s %s", result.Status, result.Error.Type, result.Error.Reason, result.Error.CausedBy.Reason))
		if result.Status != http.StatusBadRequest || !result.Error.blamesTheEvent() {
			return nil, reason
		}
		rejections = append(rejections, reason)
	}
	return rejections, nil
}
