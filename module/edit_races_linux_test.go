package module_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belfryhq/belfry/internal/testkit/need"
	"github.com/belfryhq/belfry/internal/testkit/testdb"
)

func TestEditsExcludeEachOtherAcrossGalerasMembers(t *testing.T) {
	need.Time(t)
	members := testdb.Galera(t, 2)
	url, err := members[0].NewDatabase()
	s := site{t, url, new(atomic.Int64)}
	s.ok(err)
	other := site{t, strings.Replace(url, members[0].Addr(), members[1].Addr(), 1), s.millis}
	s.raceEdits(s.bareNode(), other.bareNode())
}
