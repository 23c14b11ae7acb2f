package main

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"regexp"
	"strings"
)

// source is package job.
type source struct {
	// methods are those of job.API, by name.
	methods map[string]*types.Func
	// comments are those of types, fields and methods, by the position of the name.
	comments map[token.Pos]string
}

// standardLibrary is shared, since each import runs the go command.
var standardLibrary = importer.Default()

func loadSource(repository fs.FS) (source, error) {
	texts, err := readFiles(repository, "module/job/*.go")
	if err != nil {
		return source{}, err
	}
	s := source{methods: map[string]*types.Func{}, comments: map[token.Pos]string{}}
	positions := token.NewFileSet()
	var parsed []*ast.File
	for path, text := range texts {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(positions, path, text, parser.ParseComments)
		if err != nil {
			return source{}, err
		}
		s.addComments(file)
		parsed = append(parsed, file)
	}
	config := types.Config{Importer: standardLibrary}
	pkg, err := config.Check("job", positions, parsed, nil)
	if err != nil {
		return source{}, err
	}
	for method := range pkg.Scope().Lookup("API").Type().Underlying().(*types.Interface).Methods() {
		s.methods[method.Name()] = method
	}
	return s, nil
}

func (s source) addComments(file *ast.File) {
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.Field:
			for _, name := range node.Names {
				s.comments[name.Pos()] = node.Doc.Text()
			}
		case *ast.GenDecl:
			if len(node.Specs) == 1 {
				s.comments[node.Specs[0].Pos()] = node.Doc.Text()
			}
		}
	}
}

// spell returns a type as other packages write it.
func spell(t types.Type) string { return types.TypeString(t, (*types.Package).Name) }

// jobStruct returns t's name and fields if it is a struct of package job, and otherwise nil for both.
func jobStruct(t types.Type) (*types.TypeName, *types.Struct) {
	named, isNamed := types.Unalias(t).(*types.Named)
	fields, isStruct := t.Underlying().(*types.Struct)
	if !isNamed || !isStruct || named.Obj().Pkg().Name() != "job" {
		return nil, nil
	}
	return named.Obj(), fields
}

var (
	pluralInitialism = regexp.MustCompile(`[A-Z]{2}s$`)
	afterInitialism  = regexp.MustCompile(`([A-Z])([A-Z][a-z])`)
	afterWord        = regexp.MustCompile(`([a-z\d])([A-Z])`)
)

// snakeCase turns NextLogID into next_log_id, JDBCZone into jdbc_zone and RunIDs into run_ids.
func snakeCase(name string) string {
	name = pluralInitialism.ReplaceAllStringFunc(name, strings.ToUpper)
	name = afterInitialism.ReplaceAllString(name, "${1}_$2")
	name = afterWord.ReplaceAllString(name, "${1}_$2")
	return strings.ToLower(name)
}

func lowerFirst(name string) string { return strings.ToLower(name[:1]) + name[1:] }
