package module_test

import (
	"net/http"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	belfryv1 "github.com/belfryhq/belfry/module/api/belfry/v1"
	"github.com/belfryhq/belfry/module/job"
)

func TestANodeSavesNoJobWithAFieldThatItDoesNotKnow(t *testing.T) {
	s := onSQLite(t)
	n, later := s.bareNode(), &belfryv1.Definition{Name: "send", Handler: "send"}
	later.ProtoReflect().SetUnknown(protowire.AppendString(protowire.AppendTag(nil, 999, protowire.BytesType), "mail"))
	body, err := proto.Marshal(&belfryv1.CreateJobRequest{Executor: "shop", Definition: later})
	s.ok(err)
	status, reply := s.send(http.MethodPost, n.server.URL+"/belfry.v1.JobService/CreateJob", string(body),
		"Authorization", "Bearer "+adminToken, "Content-Type", "application/proto")
	s.wantText("the reply", reply, "Definition", "does not know")
	wantSame(s, "the status", status, http.StatusServiceUnavailable)
	s.fails(second(n.GetJob(s.Context(), ref("send"))), job.ErrNotFound)
}
