// Package dialling is what the client and the Go executor have in common: how they address nodes and show their token.
package dialling

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"connectrpc.com/connect/v2/connecthttp"

	"github.com/belfryhq/belfry/module/job"
)

// URLs returns those of a Config without final slashes, or what is wrong with them.
func URLs(texts []string) (urls []string, _ error) {
	if len(texts) == 0 {
		return nil, job.Invalid("URLs", "give the URL of at least one node, such as http://127.0.0.1:8080")
	}
	for i, text := range texts {
		text = strings.TrimRight(strings.TrimSpace(text), "/")
		u, err := url.Parse(text)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(text, "?#") {
			// The text is not quoted, as it may hold a password.
			return nil, job.Invalid(fmt.Sprintf("URLs[%d]", i), "it is not a scheduler's URL; write http://HOST:PORT or https://HOST/PREFIX")
		}
		urls = append(urls, text)
	}
	return urls, nil
}

// Token returns that of a Config without outer spaces, or what is wrong with it.
func Token(text string) (string, error) {
	text = strings.TrimSpace(text)
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", job.Invalid("Token", "it holds a line break or another control character")
	}
	return text, nil
}

// WithToken returns a client that sends a bearer token, unless it is empty, and follows no redirect, which could take it elsewhere.
func WithToken(client http.Client, token string) connecthttp.HTTPClient {
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	if token == "" {
		return &client
	}
	return bearer{&client, "Bearer " + token}
}

type bearer struct {
	client *http.Client
	header string
}

func (b bearer) Do(r *http.Request) (*http.Response, error) {
	r.Header = r.Header.Clone() // Connect may have it from a context that the caller shares with other services
	r.Header.Set("Authorization", b.header)
	return b.client.Do(r)
}
