package budget

import (
	"context"
	"io"
	"net/http"
	"time"
)

// maxWaitHTTP2 is short because an HTTP/2 request that is not read holds up the others on its connection.
const maxWaitHTTP2 = 250 * time.Millisecond

// Calls gives each of a handler's requests a share, which grows as its body is read.
func (b *Budget) Calls(next http.Handler) http.Handler { return b.serve(next, &b.calls, smallRequests) }

// Results is Calls for what executors send. Nothing that other callers send can hold up a small request.
func (b *Budget) Results(next http.Handler) http.Handler {
	return b.serve(next, &b.results, smallOthers)
}

func (b *Budget) serve(next http.Handler, small *int64, smallCount int64) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		share := &Share{budget: b, small: small}
		defer share.release(true)
		r = r.WithContext(context.WithValue(r.Context(), shareKey{}, share))
		body := &counted{ReadCloser: r.Body, ctx: r.Context(), announced: r.ContentLength, smallCount: smallCount, maxWait: maxWait}
		if r.ProtoMajor > 1 {
			body.maxWait = maxWaitHTTP2
		}
		if r.Body != nil {
			r.Body = body
		}
		next.ServeHTTP(w, r)
	})
}

// Counted returns a reader that grows a request's share to what has been read, as from a compressed body.
func Counted(ctx context.Context, r io.ReadCloser) io.ReadCloser {
	return &counted{ReadCloser: r, ctx: ctx, smallCount: smallRequests, maxWait: maxWait}
}

type counted struct {
	io.ReadCloser
	ctx             context.Context
	read, announced int64
	smallCount      int64
	maxWait         time.Duration
}

func (c *counted) Read(p []byte) (int, error) {
	// What is read is counted afterwards, so each step is small beside what has been counted.
	step := min(int64(len(p)), max(freeBytes, c.read/8))
	n, err := c.ReadCloser.Read(p[:step])
	c.read += int64(n)
	busy := Of(c.ctx).claim(c.read, min(max(c.read, c.announced), reserveBytes)*c.smallCount).await(c.ctx, c.maxWait)
	if busy != nil {
		return 0, busy
	}
	return n, err
}
