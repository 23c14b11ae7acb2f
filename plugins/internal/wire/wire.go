// Package wire is what a host and its plugins agree on: the handshake, and how
// the types of package job are written as messages.
package wire

import (
	"context"
	"errors"
	"strings"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/belfryhq/belfry/module/job"
	pb "github.com/belfryhq/belfry/plugins/internal/api/belfry/plugin/v1"
)

// version changes only when old plugins can no longer be served. New fields and methods keep it.
const version = 1

// Name is the one entry of a plugin set.
const Name = "belfry"

// Handshake lets a plugin tell that a host has started it. It is no secret.
func Handshake() plugin.HandshakeConfig {
	return plugin.HandshakeConfig{MagicCookieKey: "BELFRY_PLUGIN", MagicCookieValue: "belfry.plugin"}
}

// Versions returns the protocol's versions for go-plugin to choose from. A host has no server.
func Versions(server pb.PluginServiceServer) map[int]plugin.PluginSet {
	return map[int]plugin.PluginSet{version: {Name: service{server: server}}}
}

type service struct {
	plugin.NetRPCUnsupportedPlugin
	server pb.PluginServiceServer
}

func (s service) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	pb.RegisterPluginServiceServer(server, s.server)
	return nil
}

func (service) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return pb.NewPluginServiceClient(conn), nil
}

func errorKinds() []error {
	return []error{
		job.ErrInvalid, job.ErrNotFound, job.ErrTaken, job.ErrStale,
		job.ErrRefused, job.ErrUnauthenticated, job.ErrDenied, job.ErrUnavailable,
	}
}

// Status wraps an implementation's error, so that it is never taken for one of the connection.
func Status(err error) error {
	if err == nil {
		return nil
	}
	detailed, err := status.New(codes.Unknown, "the plugin failed").WithDetails(failureOf(err))
	if err != nil {
		return err
	}
	return detailed.Err()
}

func failureOf(err error) *pb.Failure {
	failure, kinded := &pb.Failure{Text: clip(err.Error())}, err
	explained, ok := errors.AsType[*job.Error](err)
	if ok {
		kinded = explained
		failure.Explanation = &pb.Explanation{Field: clip(explained.Field), Message: clip(explained.Message)}
		if failure.Explanation.Message == explained.Message { // or its phrase is no more fit to send
			failure.Explanation.Phrase = phraseToProto(explained.Phrase)
		}
	}
	for _, kind := range errorKinds() {
		if failure.Kind == "" && errors.Is(kinded, kind) {
			failure.Kind = kind.Error()
		}
	}
	return failure
}

// clip keeps a status small, since it travels in a header.
func clip(text string) string {
	const limit = 1500
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// Failure returns the implementation's error that [Status] wrapped, or nil if there is none.
func Failure(err error) error {
	for _, detail := range status.Convert(err).Details() {
		if failure, ok := detail.(*pb.Failure); ok {
			return rebuild(failure)
		}
	}
	return nil
}

func rebuild(failure *pb.Failure) (cause error) {
	for _, kind := range errorKinds() {
		if kind.Error() == failure.Kind {
			cause = kind
		}
	}
	if e := failure.Explanation; e != nil {
		cause = &job.Error{Kind: cause, Field: e.Field, Message: e.Message, Phrase: phraseFromProto(e.Phrase)}
	}
	if cause != nil && cause.Error() == failure.Text {
		return cause
	}
	return &wrapped{failure.Text, cause}
}

func phraseToProto(p *job.Phrase) *pb.Phrase {
	if p == nil {
		return nil
	}
	sent := &pb.Phrase{Text: clip(p.Text), Code: clip(p.Code)}
	for _, arg := range p.Args {
		sent.Args = append(sent.Args, phraseToProto(&arg))
	}
	return sent
}

func phraseFromProto(sent *pb.Phrase) *job.Phrase {
	if sent == nil {
		return nil
	}
	p := &job.Phrase{Text: sent.Text, Code: sent.Code}
	for _, arg := range sent.Args {
		p.Args = append(p.Args, *phraseFromProto(arg))
	}
	return p
}

type wrapped struct {
	text  string
	cause error
}

func (w *wrapped) Error() string { return w.text }
func (w *wrapped) Unwrap() error { return w.cause }
