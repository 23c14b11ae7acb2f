package recovery_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/belfryhq/belfry/module/client"
	"github.com/belfryhq/belfry/module/job"
)

func viewer(subject job.Subject) job.Binding { return job.Binding{Subject: subject, Role: "viewer"} }

func (n *node) newToken(name string) string {
	n.s.Helper()
	_, token, err := n.CreateToken(n.s.Context(), job.TokenRequest{Name: name, Role: "viewer"})
	n.s.ok(err)
	return token
}

func (n *node) whoIs(token string) error {
	n.s.Helper()
	api, err := client.New(client.Config{URLs: []string{n.url}, Token: token})
	n.s.ok(err)
	_, _, err = api.WhoAmI(n.s.Context())
	return err
}

// bound returns the subjects that have a role, or none while the database is away.
func (n *node) bound() (subjects []job.Subject) {
	bindings, _ := n.ListBindings(n.s.Context())
	for _, b := range bindings {
		subjects = append(subjects, b.Subject)
	}
	return subjects
}

func TestANodeThatOutlivesARollbackEndsAccessAgain(t *testing.T) {
	onEachRollback(t, func(s *site, db rollback) {
		const password = "a long enough password"
		ctx, gone, witness := s.Context(), s.startNode(), s.startNode()
		revoked, kept := gone.newToken("deploy"), gone.newToken("kept")
		s.ok(gone.CreateAccount(ctx, "left", password))
		s.ok(gone.CreateAccount(ctx, "stays", password))
		for _, subject := range []job.Subject{"account:left", "user:left", "user:back", "user:returns"} {
			s.ok(gone.Bind(ctx, viewer(subject)))
		}
		s.ok(gone.Unbind(ctx, viewer("user:back")))
		s.ok(gone.Bind(ctx, viewer("user:back")))
		gone.applyRemote()

		db.mark()
		s.ok(gone.RevokeToken(ctx, "deploy"))
		s.ok(gone.DeleteAccount(ctx, "left"))
		s.ok(gone.Unbind(ctx, viewer("user:left")))
		s.ok(gone.Unbind(ctx, viewer("user:returns")))
		s.ok(gone.Bind(ctx, viewer("user:lost")))
		rotated, err := gone.RotateExecutorToken(ctx, "remote", "")
		s.ok(err)
		s.ok(gone.FinishRotation(ctx, "remote"))
		s.awaitMore("tick", 4) // the witness serves no call meanwhile
		gone.stop()
		db.undo()

		s.await("a new grant", func() bool { return witness.Bind(ctx, viewer("user:returns")) == nil })
		want := []job.Subject{"token:kept", "user:back", "user:returns"}
		s.awaitAlert("rolled back")
		late := s.startNode()
		s.await("the bindings to be removed", func() bool { return slices.Equal(late.bound(), want) })
		s.await("the token to be refused", func() bool { return errors.Is(late.whoIs(revoked), job.ErrUnauthenticated) })
		s.await("the account to be removed", func() bool {
			accounts, _ := late.ListAccounts(ctx)
			return len(accounts) == 1 && accounts[0].Name == "stays"
		})
		apply := func(token string) ([]job.Change, error) {
			return late.Apply(ctx, job.Manifest{Executors: []job.Executor{{Name: "remote", Token: token}}}, job.DryRun)
		}
		s.await("the executor's old token to end", func() bool {
			_, err := apply(secret + "!")
			return errors.Is(err, job.ErrInvalid)
		})
		changes, err := apply(rotated)
		if err != nil || len(changes) > 0 {
			s.Errorf("the executor should have its new token: %v, %v", changes, err)
		}

		again := late.newToken("deploy")
		s.ok(late.CreateAccount(ctx, "left", password))
		s.ok(late.Bind(ctx, viewer("account:left")))
		s.ok(late.Bind(ctx, viewer("user:lost")))
		time.Sleep(3 * time.Second)
		s.ok(errors.Join(witness.whoIs(kept), witness.whoIs(again)))
		want = []job.Subject{"account:left", "token:deploy", "token:kept", "user:back", "user:lost", "user:returns"}
		if got := witness.bound(); !slices.Equal(got, want) {
			s.Errorf("%v have roles, want %v", got, want)
		}
	})
}
