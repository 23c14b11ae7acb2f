package main

import (
	"strings"
)

func writeHandlers(out *code, a *api) {
	out.line("type (")
	for _, s := range a.services {
		out.line("%s struct{}", lowerFirst(s.name))
	}
	out.line(")\n\nfunc registerServices(server *connect.Server) {")
	for _, s := range a.services {
		out.line("belfryv1connect.Register%sHandler(server, %s{})", s.name, lowerFirst(s.name))
	}
	out.line("}")
	for _, c := range a.calls {
		if !c.ownHandler {
			writeHandler(out, c)
		}
	}
}

func writeHandler(out *code, c call) {
	arguments := append([]string{"ctx"}, c.request.fromProto("req")...)
	var results []string
	for _, result := range c.response.members {
		results = append(results, result.goName)
	}
	results = append(results, "err")

	out.line("\nfunc (%s) %s(ctx context.Context, req *belfryv1.%s) (*belfryv1.%s, error) {",
		lowerFirst(c.service), c.name, c.request.message.GoIdent.GoName, c.response.message.GoIdent.GoName)
	out.line("%s := api(ctx).%s(%s)", strings.Join(results, ", "), c.goName, strings.Join(arguments, ", "))
	out.line("return %s, err\n}", c.response.toProto(""))
}

// writeMethodFacts writes what the server needs of the list at run time.
func writeMethodFacts(out *code, a *api) {
	var methods []method
	for _, s := range a.services {
		methods = append(methods, s.methods...)
	}

	out.line("// PermissionOf returns the one that a method asks for first, or none.")
	out.line("func PermissionOf(method string) job.Permission {\nswitch method {")
	for _, m := range methods {
		if m.permission != "" {
			out.line("case %q:\nreturn %q", m.name, m.permission)
		}
	}
	out.line("}\nreturn \"\"\n}")

	out.line("\n// requestLimit returns the most bytes of a method's request.")
	out.line("func requestLimit(procedure string) int {\nswitch path.Base(procedure) {")
	for _, m := range methods {
		if m.maxBytes != 0 {
			out.line("case %q:\nreturn %d", m.name, m.maxBytes)
		}
	}
	out.line("}\nreturn %d\n}", defaultMaxBytes)
}
