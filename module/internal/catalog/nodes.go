package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// AcceptClock takes the right to manage access, since a leap can end every token and purge the audit trail.
func (a API) AcceptClock(ctx context.Context) (time.Duration, error) {
	return access.Do(ctx, a.Caller, func(c *access.Call) (leap time.Duration, err error) {
		err = c.Require(ctx, job.Scope{}, job.MayManageAccess)
		if err != nil {
			return 0, err
		}
		err = Transact(ctx, c, func(e *Edit) (err error) {
			leap, err = e.AcceptClock()
			leap = leap.Round(time.Second)
			if leap != 0 {
				e.Audit(c.AuditEntry("clock.accept", "database", job.Scope{}, "", fmt.Sprintf(`{"leap_seconds":%d}`, leap/time.Second)))
			}
			return err
		})
		return leap, err
	})
}

func (a API) ListNodes(ctx context.Context) ([]job.NodeInfo, error) {
	return access.Query(ctx, a.Caller, func(c *access.Call) (infos []job.NodeInfo, err error) {
		if err := c.Require(ctx, job.Scope{}, job.MayRead); err != nil {
			return nil, err
		}
		nodes, err := store.Get(ctx, c.Engine.Store, (*store.Conn).Nodes)
		for _, n := range nodes {
			info := job.NodeInfo{ID: n.ID, Name: n.Name, APIOnly: n.APIOnly, StartedAt: service.Time(n.StartedAt), Problems: c.Engine.ProblemsOf(n)}
			if n.Unreachable != "" {
				info.Unreachable = strings.Split(n.Unreachable, "\n")
			}
			err = cmp.Or(err, json.Unmarshal([]byte(n.Plugins), &info.Plugins))
			if n.LeaseUntil >= c.Engine.Now() {
				infos = append(infos, info)
			}
		}
		return infos, err
	})
}
