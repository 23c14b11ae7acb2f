package main

import (
	"encoding/json"
	"io"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/compiler/protogen"
)

// The parts of OpenAPI 3.1 that are used.
type (
	document struct {
		OpenAPI    string                          `json:"openapi"`
		Info       map[string]string               `json:"info"`
		Servers    []map[string]string             `json:"servers"`
		Security   []map[string][]string           `json:"security"`
		Tags       []map[string]string             `json:"tags"`
		Paths      map[string]map[string]operation `json:"paths"`
		Components components                      `json:"components"`
	}
	components struct {
		SecuritySchemes map[string]map[string]string `json:"securitySchemes"`
		Responses       map[string]body              `json:"responses"`
		Schemas         map[string]schema            `json:"schemas"`
	}
	operation struct {
		OperationID string          `json:"operationId"`
		Tags        []string        `json:"tags"`
		Description string          `json:"description,omitempty"`
		RequestBody body            `json:"requestBody"`
		Responses   map[string]body `json:"responses"`
	}
	body struct {
		Ref         string                       `json:"$ref,omitempty"`
		Description string                       `json:"description,omitempty"`
		Required    bool                         `json:"required,omitempty"`
		Content     map[string]map[string]schema `json:"content,omitempty"`
	}
	schema struct {
		Ref                  string            `json:"$ref,omitempty"`
		Description          string            `json:"description,omitempty"`
		Type                 string            `json:"type,omitempty"`
		Format               string            `json:"format,omitempty"`
		Pattern              string            `json:"pattern,omitempty"`
		Enum                 []string          `json:"enum,omitempty"`
		Items                *schema           `json:"items,omitempty"`
		Required             []string          `json:"required,omitempty"`
		Properties           map[string]schema `json:"properties,omitempty"`
		AdditionalProperties *schema           `json:"additionalProperties,omitempty"`
	}
)

func writeOpenAPI(out io.Writer, a api) error {
	doc := document{
		OpenAPI: "3.1.0",
		Info: map[string]string{
			"title": "Belfry", "version": "v1",
			"description": "The methods that do not stream, as Connect serves them in JSON. An unknown field in a request is an error. " +
				"Generated from module/api by `buf generate`.",
		},
		Servers:  []map[string]string{{"url": "http://127.0.0.1:8080", "description": "A node, with its prefix if it has one."}},
		Security: []map[string][]string{{"token": {}}},
		Paths:    map[string]map[string]operation{},
		Components: components{
			SecuritySchemes: map[string]map[string]string{"token": {"type": "http", "scheme": "bearer"}},
			Responses:       map[string]body{"Error": {Description: "The call failed.", Content: jsonOf("Error")}},
			Schemas:         map[string]schema{"Error": connectError()},
		},
	}
	for _, service := range a.services {
		doc.Tags = append(doc.Tags, map[string]string{"name": service.GoName, "description": prose(service.Comments)})
		for _, method := range service.Methods {
			// A stream's messages are framed, which OpenAPI cannot express.
			if !method.Desc.IsStreamingServer() {
				doc.Paths[pathOf(method)] = map[string]operation{"post": operationOf(method)}
			}
		}
	}
	for _, message := range a.messages {
		doc.Components.Schemas[nameOf(message)] = schemaOf(message)
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(doc)
}

func operationOf(method *protogen.Method) operation {
	return operation{
		OperationID: method.GoName,
		Tags:        []string{method.Parent.GoName},
		Description: prose(method.Comments),
		RequestBody: body{Required: true, Content: jsonOf(nameOf(method.Input))},
		Responses: map[string]body{
			"200":     {Description: "The call succeeded.", Content: jsonOf(nameOf(method.Output))},
			"default": {Ref: "#/components/responses/Error"},
		},
	}
}

func schemaOf(message *protogen.Message) schema {
	object := schema{Type: "object", Description: prose(message.Comments), Properties: map[string]schema{}}
	for _, field := range message.Fields {
		v := valueOf(field)
		if v.message != nil {
			v.plain = named(nameOf(v.message))
		}
		property := v.plain
		if field.Desc.IsMap() {
			property = schema{Type: "object", AdditionalProperties: &v.plain}
		} else if field.Desc.IsList() {
			property = schema{Type: "array", Items: &v.plain}
		}
		property.Description = prose(field.Comments)
		object.Properties[field.Desc.JSONName()] = property
	}
	return object
}

// connectError is the body of every failure. Unlike gRPC's, its code is a word.
func connectError() schema {
	code := schema{Type: "string"}
	for c := connect.CodeCanceled; c <= connect.CodeUnauthenticated; c++ {
		code.Enum = append(code.Enum, c.String())
	}
	return schema{Type: "object", Required: []string{"code"}, Properties: map[string]schema{
		"code":    code,
		"message": {Type: "string"},
		"details": {Type: "array", Items: &schema{Type: "object", Required: []string{"type", "value"}, Properties: map[string]schema{
			"type":  {Type: "string", Description: "A message's full name, such as belfry.v1.ErrorDetail."},
			"value": {Type: "string", Description: "The message in protobuf's binary form, as base64 without padding."},
			"debug": named("ErrorDetail"),
		}}},
	}}
}

func named(name string) schema { return schema{Ref: "#/components/schemas/" + name} }

func jsonOf(name string) map[string]map[string]schema {
	return map[string]map[string]schema{"application/json": {"schema": named(name)}}
}
