package compat

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	h "catalogsync/test/harness"
)

const module = "catalogsync/"

var publicPackages = []string{"appregistry", "catalog", "config", "metrics", "sync"}

// opaque has the internal types that an outside program can neither obtain nor implement, so their members may change.
var opaque = []string{
	"store.Store", "source.Source",
	// Only a sync.Engine gives or takes these, and there is no Engine without a Store.
	"curate.Result", "diff.Report", "explain.Answer", "explain.Gap", "explain.Question", "export.Content", "history.State", "ledger.Ledger", "redirect.Ledger",
}

// releasedAs maps the present name of an internal type to the name in testdata, as in "history.Change": "store.Change".
// No caller can write such a name, so the type may move as long as it keeps its members.
var releasedAs = map[string]string{}

func TestGoAPI(t *testing.T) {
	api := apiLister{names: map[*types.Named]string{}, released: map[string]bool{}}
	for _, facts := range released(t, "api.txt") {
		for _, fact := range facts {
			subject, _, _ := strings.Cut(fact, ": ")
			api.released[subject] = true
		}
	}
	api.list(exportedObjects(t))
	hold(t, "api.txt", api.facts)
}

// exportedObjects reads what the compiler itself says of the public packages.
func exportedObjects(t *testing.T) []types.Object {
	// With the same -race as the tests, the packages are compiled already.
	args := []string{"list", "-C", h.Root(), "-export", fmt.Sprint("-race=", h.Race), "-f", "{{.ImportPath}} {{.Export}}"}
	for _, name := range publicPackages {
		args = append(args, module+name)
	}
	files := map[string]string{}
	for line := range strings.Lines(h.Exec(t, "go", args...).Expect(t, 0).Stdout) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		files[path] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[path]) })
	var objects []types.Object
	for _, name := range publicPackages {
		pkg, err := compiled.Import(module + name)
		h.Check(t, err)
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				objects = append(objects, pkg.Scope().Lookup(name))
			}
		}
	}
	return objects
}

// apiLister states what a caller can rely on, in words that do not depend on where a type is declared.
type apiLister struct {
	facts []string
	// released has the subjects of the recorded facts.
	released map[string]bool
	// names has the name of each of our types that has been met, and unlisted those whose members are still to be listed.
	names    map[*types.Named]string
	unlisted []*types.Named
}

func (a *apiLister) add(subject, statement string) { a.facts = append(a.facts, subject+": "+statement) }

func qualified(object types.Object) string { return object.Pkg().Name() + "." + object.Name() }

func (a *apiLister) list(objects []types.Object) {
	a.nameExportedTypes(objects)
	for _, object := range objects {
		name := qualified(object)
		switch object := object.(type) {
		case *types.Const:
			a.add(name, "const "+a.spell(object.Type())+" = "+object.Val().ExactString())
		case *types.Var:
			a.add(name, "var "+a.spell(object.Type()))
		case *types.Func:
			a.add(name, a.spell(object.Type()))
		case *types.TypeName:
			a.add(name, "exported type "+a.spell(object.Type()))
		}
	}
	for i := 0; i < len(a.unlisted); i++ {
		a.listMembers(a.unlisted[i])
	}
}

// nameExportedTypes calls each type by an exported name, and by a released one if it has any.
// A type can therefore move or be renamed, if it leaves an alias behind.
func (a *apiLister) nameExportedTypes(objects []types.Object) {
	for _, object := range objects {
		named, isNamed := types.Unalias(object.Type()).(*types.Named)
		if _, isType := object.(*types.TypeName); !isType || !isNamed || !isOurs(named) {
			continue
		}
		name := qualified(object)
		if own := internalName(named); !a.released[name] && a.released[own] {
			name = own
		}
		if earlier, met := a.names[named]; !met {
			a.names[named], a.unlisted = name, append(a.unlisted, named)
		} else if !a.released[earlier] && a.released[name] {
			a.names[named] = name
		}
	}
}

func isOurs(named *types.Named) bool {
	return named.Obj().Pkg() != nil && strings.HasPrefix(named.Obj().Pkg().Path(), module)
}

func internalName(named *types.Named) string {
	name := qualified(named.Obj())
	if released, moved := releasedAs[name]; moved {
		return released
	}
	return name
}

func (a *apiLister) listMembers(named *types.Named) {
	name := a.names[named]
	if slices.Contains(opaque, name) {
		a.add(name, "opaque")
		return
	}
	if types.Comparable(named) {
		a.add(name, "comparable")
	}
	if _, isStruct := named.Underlying().(*types.Struct); !isStruct {
		// An interface is one fact, since a new method breaks those who implement it.
		a.add(name, "based on "+a.spell(named.Underlying()))
	} else {
		a.add(name, "struct")
		a.listFields(name, named, named, map[types.Type]bool{})
	}
	if types.IsInterface(named) {
		return
	}
	for receiver, set := range map[string]*types.MethodSet{"value": types.NewMethodSet(named), "pointer": types.NewMethodSet(types.NewPointer(named))} {
		for method := range set.Methods() {
			if method.Obj().Exported() {
				a.add(name+"."+method.Obj().Name(), receiver+" method "+a.spell(method.Type()))
			}
		}
	}
}

// listFields lists the fields of inner that a caller can select on outer, which is inner or embeds it.
func (a *apiLister) listFields(name string, outer, inner types.Type, seen map[types.Type]bool) {
	if pointer, isPointer := inner.Underlying().(*types.Pointer); isPointer {
		inner = pointer.Elem()
	}
	fields, isStruct := inner.Underlying().(*types.Struct)
	if !isStruct || seen[inner] {
		return
	}
	seen[inner] = true
	for field := range fields.Fields() {
		if selected, _, _ := types.LookupFieldOrMethod(outer, true, nil, field.Name()); field.Exported() && selected == field {
			// A composite literal can set a field of the type itself, and not one that is promoted.
			kind := "promoted field "
			if inner == outer {
				kind = "field "
			}
			a.add(name+"."+field.Name(), kind+a.spell(field.Type()))
		}
		if field.Embedded() {
			a.listFields(name, outer, field.Type(), seen)
		}
	}
}

// spell writes a type without aliases and parameter names, and notes each of our types in it for listing.
func (a *apiLister) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		if t.TypeArgs().Len() > 0 {
			return a.nameOf(t.Origin()) + "[" + a.spellAll(slices.Collect(t.TypeArgs().Types())) + "]"
		}
		return a.nameOf(t)
	case *types.Pointer:
		return "*" + a.spell(t.Elem())
	case *types.Slice:
		return "[]" + a.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), a.spell(t.Elem()))
	case *types.Map:
		return "map[" + a.spell(t.Key()) + "]" + a.spell(t.Elem())
	case *types.Chan:
		return map[types.ChanDir]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + a.spell(t.Elem())
	case *types.Signature:
		return a.spellSignature(t)
	case *types.Struct:
		var fields []string
		for field := range t.Fields() {
			fields = append(fields, field.Name()+" "+a.spell(field.Type()))
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	case *types.Interface:
		var methods []string
		for method := range t.Methods() {
			methods = append(methods, method.Name()+strings.TrimPrefix(a.spell(method.Type()), "func"))
		}
		return "interface{" + strings.Join(methods, "; ") + "}"
	default:
		return t.String()
	}
}

func (a *apiLister) nameOf(named *types.Named) string {
	if !isOurs(named) {
		return types.TypeString(named, nil)
	}
	if _, met := a.names[named]; !met {
		a.names[named], a.unlisted = internalName(named), append(a.unlisted, named)
	}
	return a.names[named]
}

func (a *apiLister) spellAll(list []types.Type) string {
	words := make([]string, len(list))
	for i, t := range list {
		words[i] = a.spell(t)
	}
	return strings.Join(words, ", ")
}

func (a *apiLister) spellSignature(signature *types.Signature) string {
	spellTuple := func(tuple *types.Tuple) string {
		var list []types.Type
		for variable := range tuple.Variables() {
			list = append(list, variable.Type())
		}
		return a.spellAll(list)
	}
	text := "func(" + spellTuple(signature.Params())
	if signature.Variadic() {
		text += "..."
	}
	if signature.Results().Len() > 0 {
		text += ") (" + spellTuple(signature.Results())
	}
	return text + ")"
}
