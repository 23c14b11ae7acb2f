package outbound

import (
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/belfryhq/belfry/module/job"
)

// MarkUnavailable wraps an error of [Client.Do] in [job.ErrUnavailable] if the request's content cannot have caused it.
func MarkUnavailable(err error) error {
	network, ok := errors.AsType[*net.OpError](err)
	unreached := ok && (network.Op == "dial" || network.Op == "proxyconnect")
	if unreached || Status(err) == http.StatusTooManyRequests || Status(err) == http.StatusServiceUnavailable {
		return fmt.Errorf("%w: %w", job.ErrUnavailable, err)
	}
	return err
}
