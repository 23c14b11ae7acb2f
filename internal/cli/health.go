package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

type healthCommand struct{}

func (healthCommand) Help() string {
	return `It asks /readyz of each node in BELFRY_URL, and so is the health check of an image that has no curl.`
}

func (healthCommand) Run(ctx context.Context, s Streams) error {
	server, err := findServer()
	if err != nil {
		return err
	}
	verdict := "ok"
	for _, url := range server.URLs {
		answer, err := askReady(ctx, strings.TrimRight(strings.TrimSpace(url), "/")+"/readyz")
		if err != nil {
			return err
		}
		if strings.HasPrefix(answer, "degraded") {
			verdict = answer
		}
	}
	return s.linef("%s", verdict)
}

func askReady(ctx context.Context, url string) (answer string, _ error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	// Under a wrong prefix, a redirect would end at a sign-in page that answers 200.
	client := http.Client{Timeout: 4 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	res, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(io.LimitReader(res.Body, 500))
	if err == nil && res.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s answers %d: %s", req.URL.Redacted(), res.StatusCode, printable(strings.Join(strings.Fields(string(body)), " "), ""))
	}
	return strings.TrimSpace(string(body)), err
}
