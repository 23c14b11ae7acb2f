package module_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/belfryhq/belfry/module/job"
)

func TestALogIsFollowedThroughShardsAndRetries(t *testing.T) {
	onEachDB(t, func(s site) {
		n, reader, release := s.node(), s.node().start(), make(chan struct{})
		s.ok(n.Handle("report", func(ctx context.Context, run *job.Run) error {
			run.Log.Info(fmt.Sprintf("第 %d.%d 次 😀 it's \\ \x00", run.Shard, run.Attempt))
			if run.Shard == 1 && run.Attempt == 1 {
				return errors.New("once more")
			}
			err := heldUntil(release)(ctx, run)
			run.Log.Info("bye")
			return err
		}, job.Shards{Count: 2}, job.Retries(1, 0)))
		q, texts := job.LogQuery{RunID: n.start().trigger("report")}, map[string]string{}
		follow := func() (complete bool) {
			page, err := reader.ReadLog(s.Context(), q)
			s.ok(err)
			for _, part := range page.Parts {
				texts[fmt.Sprint(part.Shard, ".", part.Attempt)] += part.Text
			}
			q.Token = page.Token
			return page.Complete
		}
		s.eventually("both shards are at work", func() bool {
			wantEqual(s, "the log is complete", follow(), false)
			return strings.Contains(texts["0.1"], "at work") && strings.Contains(texts["1.2"], "at work")
		})
		close(release)
		s.eventually("the log is complete", follow)
		for attempt, lines := range map[string]int{"0.1": 3, "1.1": 1, "1.2": 3} {
			s.wantText("the log of "+attempt, texts[attempt], "第 "+attempt+" 次 😀 it's \\ \uFFFD")
			wantEqual(s, "lines of "+attempt, strings.Count(texts[attempt], "\n"), lines)
		}

		_, err := reader.ReadLog(s.Context(), job.LogQuery{RunID: q.RunID, Token: "not a token"})
		s.wantFault(err, job.ErrInvalid, "token")
		_, err = reader.ReadLog(s.Context(), job.LogQuery{RunID: 1 << 40})
		s.fails(err, job.ErrNotFound)
	})
}

func TestALogIsCutAtTenMiBWithAMark(t *testing.T) {
	onEachDB(t, func(s site) {
		n := s.node()
		s.ok(n.Handle("chatty", func(_ context.Context, run *job.Run) error {
			for range 11 {
				run.Log.Info(strings.Repeat("界", 1<<20/3))
			}
			return nil
		}))
		text := n.logSoFar(n.start().reaches(n.trigger("chatty"), job.Succeeded).ID)
		if short := job.MaxLogBytes - len(text); short < 0 || short >= utf8.UTFMax || !utf8.ValidString(text) {
			s.Fatalf("the log has %d bytes, or a broken character", len(text))
		}
		s.wantText("the log's end", text[len(text)-100:], "界\n[cut: over the size limit]")
	})
}

func TestTheLogBudgetTakesOldSuccessfulRunsFirst(t *testing.T) {
	onEachDBQuickly(t, func(s site) {
		n := s.workNode(logAsTold, withLogBudget(35_000)).unplugged() // for three logs
		n.define("print")
		const good, bad = "10000", "10000 fail"
		runs := n.runEach("print", bad, good, good, good)
		wantEqual(s, "logs kept", n.logsKept(3, runs), "+-++")
		runs = append(runs, n.runEach("print", bad, bad, bad)...)
		wantEqual(s, "logs kept", n.logsKept(3, runs), "----+++")
		wantEqual(s, "runs kept", len(n.runs("print")), 7)
	})
}
