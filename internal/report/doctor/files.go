package doctor

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"catalogsync/internal/cluster"
	"catalogsync/internal/lists"
	"catalogsync/internal/redact"
)

// Files are manifests and dumps, in sets that each belong to one cluster.
type Files struct {
	// Report says what could not be read, and what was passed over.
	Report Report
	sets   []*cluster.Cluster
}

// FileOptions say how files are read.
type FileOptions struct {
	// Namespace, if set, is given to objects that have none, and leaves out those of any other.
	Namespace string
	// Command is doctor with its flags other than -f, for the hints.
	Command string
	// AreForOneCluster is set if the user has named the cluster that they are for.
	AreForOneCluster bool
}

// file is what was read of one file, or of stdin.
type file struct {
	*cluster.Cluster
	// set names the files that it is applied with. It is empty for those that were named, or lie right in a folder that was.
	set string
	// wasFound is set if it was not named itself. isDumped is set if it is in a must-gather.
	wasFound, isDumped bool
}

type fileReader struct {
	FileOptions
	report Report
	files  []*file
	// folders are those that were named.
	folders []string
	// kustomizations has the folders that have one.
	kustomizations []string
}

// ReadFiles reads files, the YAML and JSON files under folders, and for "-" stdin.
// It fails only for a path that does not exist; what cannot be read is a risk.
func ReadFiles(paths []string, options FileOptions) (*Files, error) {
	r := &fileReader{FileOptions: options}
	for _, path := range paths {
		if path == cluster.Stdin {
			r.newFile("stdin", &file{}).AddStream(os.Stdin, "stdin")
		} else if info, err := os.Stat(path); err != nil {
			return nil, err
		} else if info.IsDir() {
			r.folders = append(r.folders, path)
			r.readFolder(filepath.Clean(path), file{wasFound: true})
		} else {
			r.newFile(path, &file{}).AddFile(path)
		}
	}
	r.passOverKustomized()
	r.files = slices.DeleteFunc(r.files, r.isTemplate)
	for _, f := range r.files {
		// A repository has much that is not YAML as Kubernetes reads it, and is none of OLM's business.
		if len(f.Unreadable) > 0 && (!f.wasFound || mayConcernOLM(f.Name)) {
			r.report.addUnreadable(f.Unreadable)
		}
		r.report.add(lists.FlatMap(lists.Filter(f.Others, isMeantAsSubscription), headerRisks)...)
	}
	sets := r.sortIntoSets()
	// This is all that a pipe holds when the command before it has failed.
	if len(r.report.Risks)+len(r.report.Skipped) == 0 && !slices.ContainsFunc(r.files, func(f *file) bool { return !f.IsEmpty() }) {
		r.report.addUnreadable([]cluster.Unreadable{{What: strings.Join(paths, ", "), Err: errors.New("there is no Kubernetes object in it")}})
	}
	if !slices.ContainsFunc(sets, hasRequests) && slices.ContainsFunc(r.files, func(f *file) bool { return f.LeftOut }) {
		r.report.skip("every Subscription and ClusterExtension in the files, since none is in namespace %s", r.Namespace)
	}
	if len(r.report.Skipped) > 0 && !slices.ContainsFunc(sets, hasRequests) {
		r.report.Incomplete = true
	}
	return &Files{r.report, sets}, nil
}

func (r *fileReader) newFile(name string, f *file) *file {
	f.Cluster = cluster.New(name, cluster.Options{Namespace: r.Namespace, Surroundings: true})
	r.files = append(r.files, f)
	return f
}

// readFolder gives each file the settings of like.
func (r *fileReader) readFolder(folder string, like file) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		r.report.addUnreadable([]cluster.Unreadable{{What: folder, Err: err}})
	}
	if r.passOverFolder(folder) {
		return
	}
	if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == "cluster-scoped-resources" }) {
		like.isDumped = true
	}
	for _, entry := range entries {
		path, each := filepath.Join(folder, entry.Name()), like
		switch {
		case strings.HasPrefix(entry.Name(), "."), like.isDumped && entry.Name() == "pods":
		case entry.IsDir():
			if !like.isDumped {
				each.set = path
			}
			r.readFolder(path, each)
		case slices.Contains(kustomizationNames, entry.Name()):
			r.kustomizations = append(r.kustomizations, folder)
		case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			r.newFile(path, &each).AddFile(path)
		}
	}
}

func hasRequests(c *cluster.Cluster) bool { return len(c.Subscriptions)+len(c.Extensions) > 0 }

// isRequest is false for another project's kind of the same name.
func isRequest(o cluster.Object) bool {
	isOfOLM := o.APIVersion == "" || strings.HasPrefix(o.APIVersion, cluster.Resource(o.Kind).Group+"/")
	return isOfOLM && (o.Kind == cluster.SubscriptionKind || o.Kind == cluster.ExtensionKind)
}

// sortIntoSets takes a folder's files for one cluster's, as kubectl and Argo CD do, but not its subfolders', which are often a cluster each.
func (r *fileReader) sortIntoSets() (sets []*cluster.Cluster) {
	bySet := lists.Group(r.files, func(f *file) string { return f.set })
	var split []string
	for _, name := range slices.Sorted(maps.Keys(bySet)) {
		files := bySet[name]
		if !r.AreForOneCluster && areOfSeveralClusters(files) {
			alone := lists.Filter(files, func(f *file) bool { return hasRequests(f.Cluster) })
			files = lists.Filter(files, func(f *file) bool { return !hasRequests(f.Cluster) })
			for _, f := range alone {
				sets, split = append(sets, r.newSet(f.Name, f)), append(split, f.Name)
			}
		}
		if name == "" {
			name = strings.Join(r.folders, ", ")
		}
		sets = append(sets, r.newSet(name, files...))
	}
	sets = append(sets, lists.FlatMap(r.files, r.unwrap)...)
	if r.AreForOneCluster {
		return sets
	}
	if len(split) > 1 {
		r.report.skip("the checks across %s, since each seems to be of another cluster; if they are of one, put them into a folder and give --cluster NAME=FOLDER",
			redact.FirstFew(split))
	}
	sets = lists.Filter(sets, func(set *cluster.Cluster) bool {
		return hasRequests(set) || len(set.CSVs)+len(set.Plans)+len(set.OperatorGroups) > 0
	})
	r.noteSharedNamespaces(lists.Filter(sets, func(set *cluster.Cluster) bool { return bySet[set.Name] != nil || slices.Contains(r.folders, set.Name) }))
	return sets
}

// areOfSeveralClusters reports whether two of a folder's files are dumps, or define one object.
func areOfSeveralClusters(files []*file) bool {
	dumps, definedIn := map[*file]bool{}, map[cluster.Identity]*file{}
	for _, f := range lists.Filter(files, func(f *file) bool { return !f.isDumped && hasRequests(f.Cluster) }) {
		for _, o := range lists.Filter(f.Objects(), isRequest) {
			if other := definedIn[o.Identity()]; other != nil && other != f {
				return true
			}
			definedIn[o.Identity()] = f
			if o.IsFromCluster() {
				dumps[f] = true
			}
		}
	}
	return len(dumps) > 1
}

func (r *fileReader) newSet(name string, files ...*file) *cluster.Cluster {
	set := cluster.New(name, cluster.Options{Namespace: r.Namespace, Surroundings: true})
	for _, f := range files {
		for _, o := range f.Objects() {
			if !r.isUnfinished(o, f) {
				set.AddObject(o)
			}
		}
	}
	return set
}

// noteSharedNamespaces says how to check folders together that have one namespace, in case they are for one cluster after all.
func (r *fileReader) noteSharedNamespaces(folders []*cluster.Cluster) {
	foldersOf, isSubscribed := map[string][]string{}, map[string]bool{}
	for _, set := range folders {
		namespaces := lists.Map(set.OperatorGroups, func(o cluster.Object) string { return o.Namespace })
		for _, s := range set.Subscriptions {
			namespaces, isSubscribed[s.Namespace] = append(namespaces, s.Namespace), true
		}
		for _, namespace := range sorted(namespaces) {
			foldersOf[namespace] = append(foldersOf[namespace], set.Name)
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(foldersOf)) {
		if names := foldersOf[namespace]; namespace != "" && isSubscribed[namespace] && len(names) > 1 {
			const mostNamed = 5
			words := lists.Map(names[:min(len(names), mostNamed)], func(name string) string { return " -f " + pathWord(name) })
			r.report.skip("the checks of namespace %s across %d folders, which may be for different clusters; to check folders as one, name each: %s",
				namespace, len(names), r.Command+strings.Join(words, ""))
		}
	}
}

// pathWord returns a path as one argument, which no command takes for a flag.
func pathWord(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	return redact.ShellWord(path)
}
