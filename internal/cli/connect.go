package cli

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/client"
	"github.com/belfryhq/belfry/module/job"
)

const defaultURL = "http://127.0.0.1:8080"

// connect returns the API to the commands that ask for it.
func connect() (job.API, error) {
	// A script whose token failed to arrive must not go on as the admin.
	if token, set := os.LookupEnv(tokenVariable); set && strings.TrimSpace(token) == "" {
		return nil, fmt.Errorf("%s is set but empty; give it a token, or unset it to use the one in ./%s", tokenVariable, envFileName)
	}
	config, err := findServer()
	// A server that has just been started in this folder is about to write its token.
	for began := time.Now(); err == nil && config.Token == "" && os.Getenv(urlVariable) == "" && time.Since(began) < 2*time.Second; {
		time.Sleep(20 * time.Millisecond)
		config, err = findServer()
	}
	if err != nil {
		return nil, err
	}
	api, err := client.New(config)
	if err != nil {
		return nil, fmt.Errorf("check %s and %s: %w", urlVariable, tokenVariable, err)
	}
	return api, nil
}

// findServer reads the environment, and ./belfry.env for what that leaves unset.
func findServer() (client.Config, error) {
	token, err := readSecret(tokenVariable)
	if err != nil {
		return client.Config{}, err
	}
	urls, file := os.Getenv(urlVariable), &envFile{}
	if urls == "" || token == "" {
		file, err = readEnvFile(envFileName)
		if err != nil {
			return client.Config{}, fmt.Errorf("%w; set %s and %s instead", err, urlVariable, tokenVariable)
		}
	}
	fileURL, err := file.get(urlVariable)
	if err != nil {
		return client.Config{}, err
	}
	fileURL = cmp.Or(fileURL, defaultURL)
	config := client.Config{URLs: strings.Split(cmp.Or(urls, fileURL), ","), Token: token}
	elsewhere := func(target string) bool { return endpoint(target) != endpoint(fileURL) }
	if slices.ContainsFunc(config.URLs, elsewhere) {
		return config, nil
	}
	for _, name := range []string{tokenVariable, adminTokenVariable} {
		if err := file.fill(&config.Token, name); err != nil {
			return client.Config{}, err
		}
	}
	return config, nil
}

// endpoint returns a URL's host and port, with one spelling for loopback.
func endpoint(text string) string {
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil {
		return ""
	}
	host := strings.ToLower(parsed.Hostname())
	return net.JoinHostPort(choose(net.ParseIP(host).IsLoopback(), "localhost", host), cmp.Or(parsed.Port(), parsed.Scheme))
}
