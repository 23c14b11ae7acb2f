package main

import (
	"go/types"
	"strings"
)

func writeClient(out *code, a *api) {
	out.line("type node struct {")
	for _, s := range a.services {
		out.line("belfryv1connect.%sClient", s.name)
	}
	out.line("}\n\nfunc newNode(rpc *connect.Client) *node {\nreturn &node{")
	for _, s := range a.services {
		out.line("belfryv1connect.New%sClient(rpc),", s.name)
	}
	out.line("}\n}")
	for _, c := range a.calls {
		if !c.ownClient {
			writeClientMethod(out, c)
		}
	}
}

func writeClientMethod(out *code, c call) {
	canRepeat, note := repeatRule(c)
	response := "res"
	results := strings.Join(append(c.response.fromProto("res"), "err"), ", ")
	switch {
	case len(c.response.members) == 0:
		response = "_"
	case c.response.members[0].conversion == dueTimes:
		results = "dueTimes(" + results + ")"
		note += " The times have their zones' offsets, but not their names."
	}

	out.line("\n// %s implements [job.API].%s", c.goName, note)
	out.line("func (c *Client) %s%s {", c.goName, signatureOf(c))
	out.line("req := %s", c.request.toProto(""))
	out.line("%s, err := call(ctx, c, %s, (*node).%s, req)", response, canRepeat, c.name)
	out.line("return %s\n}", results)
}

// repeatRule returns the expression that says whether a call may be sent again, and a sentence for its comment.
func repeatRule(c call) (canRepeat, note string) {
	switch c.repeat {
	case safe:
		return "repeatable", ""
	case safeWithKeys:
		triggers := c.request.members[0]
		if _, isList := triggers.goType.(*types.Slice); isList {
			return "haveKeys(" + triggers.goName + "...)", " Only if every trigger has an idempotency key is it sent again when its answer is lost."
		}
		return "haveKeys(" + triggers.goName + ")", " Only with an idempotency key is it sent again when its answer is lost."
	default:
		return "once", " It is not sent again when its answer is lost."
	}
}

// signatureOf leaves out the results' names, which could collide with the method's variables.
func signatureOf(c call) string {
	var results []string
	for result := range c.signature.Results().Variables() {
		results = append(results, spell(result.Type()))
	}
	return spell(c.signature.Params()) + " (" + strings.Join(results, ", ") + ")"
}
