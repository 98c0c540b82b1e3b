package transfer_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"catalogsync/config"
	"catalogsync/internal/archive"
	"catalogsync/internal/httpclient"
	"catalogsync/internal/limit"
	"catalogsync/internal/ociclient"
	"catalogsync/internal/transfer"
	"catalogsync/test/fbctest"
	h "catalogsync/test/harness"
	"catalogsync/test/ocitest"
)

// pair is a source and a destination.
type pair struct {
	t                  *testing.T
	from, to           *ocitest.Registry
	reading, uploading *ociclient.Client
}

func connect(t *testing.T, r *ocitest.Registry, push bool) *ociclient.Client {
	transport := httpclient.New(httpclient.Options{Timeout: h.Patience})
	t.Cleanup(transport.Close)
	login := h.WriteFile(t, t.TempDir()+"/config.json", fmt.Sprintf(`{"auths": {%q: {"username": "robot", "password": "secret"}}}`, r.Host))
	client, err := ociclient.Connect(t.Context(), ociclient.Options{
		Endpoint: r.Host, Insecure: true, Push: push, Token: config.Token{File: login}, Transport: transport, Limits: limit.Default(),
	})
	h.Check(t, err)
	return client
}

func newPair(t *testing.T, from, to *ocitest.Registry) pair {
	return pair{t, from, to, connect(t, from, false), connect(t, to, true)}
}

func inMemory(t *testing.T) pair { return newPair(t, ocitest.New(t), ocitest.New(t)) }

// toDistribution is for tests of mounting and deleting, which the registry in memory does not do as real ones do.
func toDistribution(t *testing.T) pair {
	to, _ := ocitest.StartDistribution(t)
	return newPair(t, ocitest.New(t), to)
}

func (p pair) at(path string) transfer.Repository {
	return transfer.Repository{Client: p.uploading, Path: path}
}

// job copies an image to the same path.
func (p pair) job(image string) transfer.Job {
	path := strings.TrimPrefix(image, p.from.Host+"/")
	path = path[:strings.IndexAny(path, "@:")]
	return transfer.Job{Image: image, From: transfer.Only(transfer.Repository{Client: p.reading, Path: path}), To: p.at(path)}
}

func (p pair) copy(job transfer.Job) transfer.Copy {
	p.t.Helper()
	record, err := new(transfer.Copier).Copy(p.t.Context(), job)
	h.Check(p.t, err)
	return record
}

func (p pair) there(image string) string { return strings.Replace(image, p.from.Host, p.to.Host, 1) }

func layer(t *testing.T, text string) v1.Layer {
	return ocitest.Layer(t, []archive.File{{Path: "name", Data: []byte(text)}})
}

func digestOf(t *testing.T, of interface{ Digest() (v1.Hash, error) }) string {
	digest, err := of.Digest()
	h.Check(t, err)
	return digest.String()
}

func TestACopyHasItsDigestItsPlatformsAndItsTags(t *testing.T) {
	t.Parallel()
	p := inMemory(t)
	p.to.SetFault(ocitest.QuayManifests())
	image := p.from.Push("db:1", fbctest.MultiArchitecture(t, layer(t, "db")))
	job := p.job(p.from.Host + "/db:1")
	var done, total int64
	job.Tag, job.Progress = "1", func(d, of int64) { done, total = d, of }
	record := p.copy(job)

	h.Equal(t, "the tag", p.to.Digest("db:1"), p.there(image))
	h.Equal(t, "the platforms", len(p.to.Platforms(p.there(image))), 4)
	h.Equal(t, "the tags of the index, of its platforms, and the given one", len(p.to.Tags("db")), 6)
	h.Equal(t, "created", record.Created(), true)
	h.Equal(t, "the progress", []int64{done, total}, []int64{record.Size, record.Size})
	h.Check(t, transfer.Check(t.Context(), job.To, record))

	p.from.TakeRequests()
	p.to.TakeRequests()
	again := p.copy(p.job(image))
	h.Equal(t, "the requests to the source", p.from.TakeRequests(), nil)
	h.Equal(t, "the writes", ocitest.Matching(p.to.TakeRequests(), "PUT"), []string{})
	h.Equal(t, "created by a copier that was told nothing", again.Created(), false)
	h.Equal(t, "the blobs", again.Blobs, record.Blobs)
}

func TestSignaturesTravelBetweenAllKindsOfRegistry(t *testing.T) {
	t.Parallel()
	kinds := map[string]func(testing.TB) *ocitest.Registry{"API": ocitest.NewWithReferrers, "tag": ocitest.New}
	for from, newSource := range kinds {
		for to, newDestination := range kinds {
			t.Run(from+" to "+to, func(t *testing.T) {
				p, key := newPair(t, newSource(t), newDestination(t)), ocitest.NewKey(t)
				index := fbctest.MultiArchitecture(t, layer(t, "db"))
				image := p.from.Push("db:1", index)
				signed := []string{image, p.from.Host + "/db@" + digestOf(t, p.from.Platforms(image)[1])}
				for _, form := range ocitest.Forms {
					p.from.Sign(key, form, signed[0])
					p.from.Sign(key, form, signed[1])
				}
				p.copy(p.job(image))
				for _, form := range ocitest.Forms {
					for _, each := range signed {
						h.Equal(t, "the signature", p.to.SignatureOf(form, p.there(each)), p.from.SignatureOf(form, each))
					}
				}
				h.Equal(t, "has a list of referrers", p.to.Has("db:"+strings.Replace(digestOf(t, index), ":", "-", 1)), to == "tag")
			})
		}
	}
}

func TestSignaturesThatWereMadeAtTheDestinationStay(t *testing.T) {
	t.Parallel()
	p, built := inMemory(t), ocitest.Image(t, nil, layer(t, "db"))
	image := p.from.Push("db:1", built)
	p.to.Push("db:theirs", built)
	for _, form := range ocitest.Forms {
		p.from.Sign(ocitest.NewKey(t), form, image)
		p.to.Sign(ocitest.NewKey(t), form, p.there(image))
	}
	record := p.copy(p.job(image))
	h.Equal(t, "created", record.Created(), false)
	tag := strings.Replace(record.Digest, ":", "-", 1)
	signatures, err := p.uploading.TaggedManifest(t.Context(), "db", tag+".sig")
	h.Check(t, err)
	referrers, err := p.uploading.TaggedManifest(t.Context(), "db", tag)
	h.Check(t, err)
	h.Equal(t, "the signatures of each form", []int{len(signatures.Layers), len(referrers.Manifests)}, []int{2, 2})
}

func TestASharedLayerIsFetchedOnce(t *testing.T) {
	t.Parallel()
	p, base := toDistribution(t), fbctest.BaseLayer(t, 1<<20)
	var jobs []transfer.Job
	for i := range 9 {
		jobs = append(jobs, p.job(p.from.Push(fmt.Sprintf("op%d:%d", i/2, i), ocitest.Image(t, nil, base, layer(t, fmt.Sprint(i))))))
	}
	records := make([]transfer.Copy, len(jobs))
	new(transfer.Copier).CopyAll(t.Context(), jobs[:8], func(i int, record transfer.Copy, err error) {
		if records[i] = record; err != nil {
			t.Error(err)
		}
	})
	var later transfer.Copier
	later.Remember(jobs[0].To, records[0])
	_, err := later.Copy(t.Context(), jobs[8])
	h.Check(t, err)
	h.Equal(t, "the fetches", len(ocitest.Matching(p.from.TakeRequests(), digestOf(t, base))), 1)
	for i, job := range jobs {
		files, _ := p.to.Pull(p.there(job.Image))
		h.Equal(t, "the file", files["name"], fmt.Sprint(i))
	}
}

func TestASharedLayerIsFetchedOnceByARegistryThatCannotMount(t *testing.T) {
	t.Parallel()
	p, base := inMemory(t), layer(t, "base")
	p.to.Break("HEAD /v2/second/blobs/", h.Reply(http.StatusNotFound, ""))
	var copier transfer.Copier
	for _, name := range []string{"first", "second"} {
		_, err := copier.Copy(t.Context(), p.job(p.from.Push(name+":1", ocitest.Image(t, nil, base, layer(t, name)))))
		h.Check(t, err)
	}
	h.Equal(t, "the fetches", len(ocitest.Matching(p.from.TakeRequests(), digestOf(t, base))), 1)
	h.Equal(t, "the uploads", len(ocitest.Matching(p.to.TakeRequests(), "PUT", strings.TrimPrefix(digestOf(t, base), "sha256:"))), 2)
}

func TestACopyGoesOnFromWhereItWas(t *testing.T) {
	t.Parallel()
	p, base := inMemory(t), fbctest.BaseLayer(t, 1<<20)
	job := p.job(p.from.Push("db:1", ocitest.Image(t, nil, base)))
	p.from.SetFault(ocitest.CutOffOnce())
	p.to.Break("PUT /v2/db/manifests/", h.Reply(http.StatusForbidden, ""))
	var announced transfer.Copy
	job.Creating = func(record transfer.Copy) error {
		announced = record
		return nil
	}
	_, err := new(transfer.Copier).Copy(t.Context(), job)
	h.Equal(t, "the cause", transfer.CauseOf(err), transfer.Refused)
	h.Equal(t, "at the destination", transfer.AtDestination(err), true)
	h.Equal(t, "announced as created", announced.Created(), true)

	p.to.SetFault(nil)
	p.from.TakeRequests()
	p.copy(job)
	h.Equal(t, "the blobs fetched again", ocitest.Matching(p.from.TakeRequests(), "/blobs/"), []string{})
}

func TestAnUploadThatIsCutOffIsTriedAgain(t *testing.T) {
	t.Parallel()
	p := inMemory(t)
	var cut sync.Map
	p.to.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		if digest := request.URL.Query().Get("digest"); digest != "" {
			if _, before := cut.LoadOrStore(digest, true); !before {
				panic(http.ErrAbortHandler)
			}
		}
		registry.ServeHTTP(w, request)
	})
	image := p.from.Push("db:1", ocitest.Image(t, nil, fbctest.BaseLayer(t, 1<<20), layer(t, "db")))
	p.copy(p.job(image))
	files, _ := p.to.Pull(p.there(image))
	h.Equal(t, "the file", files["name"], "db")
}

func TestAFailureHasItsCauseAndLeavesNoImage(t *testing.T) {
	t.Parallel()
	flipped := func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		reply := httptest.NewRecorder()
		registry.ServeHTTP(reply, request)
		if strings.Contains(request.URL.Path, "/blobs/") {
			reply.Body.Bytes()[0] ^= 1
		}
		w.WriteHeader(reply.Code)
		_, _ = w.Write(reply.Body.Bytes())
	}
	for name, c := range map[string]struct {
		request string
		status  int
		fault   h.Fault
		want    transfer.Cause
	}{
		"no manifest":          {request: "/manifests/", status: http.StatusNotFound, want: transfer.Missing},
		"no layer":             {request: "/blobs/", status: http.StatusNotFound, want: transfer.Missing},
		"denied":               {request: "/manifests/", status: http.StatusForbidden, want: transfer.Refused},
		"unreadable signature": {request: ".sig", status: http.StatusBadGateway, want: transfer.Passing},
		"wrong layer":          {fault: flipped, want: transfer.Passing},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, own := inMemory(t), layer(t, "db")
			image := p.from.Push("db:1", ocitest.Image(t, nil, own))
			p.from.Break(c.request, h.Reply(c.status, ""))
			if c.fault != nil {
				p.from.SetFault(c.fault)
			}
			_, err := new(transfer.Copier).Copy(t.Context(), p.job(image))
			if err == nil || transfer.CauseOf(err) != c.want || transfer.AtDestination(err) {
				t.Fatalf("the error is %v, want one of the source that is %s", err, c.want)
			}
			hasBlob, err := p.at("db").HasBlob(t.Context(), digestOf(t, own))
			h.Check(t, err)
			h.Equal(t, "has the image, or its layer", hasBlob || p.to.Has(p.there(image)), false)
		})
	}
}

// crafted is a source whose manifests a test writes by hand.
type crafted struct{ transfer.Built }

func (c crafted) add(mediaType types.MediaType, content any) v1.Descriptor {
	data, _ := json.Marshal(content)
	digest, size, _ := v1.SHA256(bytes.NewReader(data))
	c.Content[digest.String()] = data
	return v1.Descriptor{MediaType: mediaType, Digest: digest, Size: size}
}

func (c crafted) index(entries ...v1.Descriptor) v1.Descriptor {
	return c.add(types.OCIImageIndex, v1.IndexManifest{SchemaVersion: 2, Manifests: entries})
}

func (c crafted) image(name string, layers ...v1.Descriptor) v1.Descriptor {
	return c.add(types.OCIManifestSchema1, v1.Manifest{SchemaVersion: 2, Config: c.add(types.OCIConfigJSON, name), Layers: layers})
}

func (p pair) craftedJob(craft func(crafted) v1.Descriptor) transfer.Job {
	source := crafted{transfer.Built{Content: map[string][]byte{}}}
	return transfer.Job{Image: "example.com/db@" + craft(source).Digest.String(), From: transfer.Only(source), To: p.at("db")}
}

func TestHostileManifestsAreRefused(t *testing.T) {
	t.Parallel()
	p := inMemory(t)
	for want, craft := range map[string]func(crafted) v1.Descriptor{
		"nested more than": func(c crafted) v1.Descriptor {
			top := c.image("leaf")
			for range 50 {
				top = c.index(top, top)
			}
			return top
		},
		"more than 1000 entries": func(c crafted) v1.Descriptor {
			return c.index(slices.Repeat([]v1.Descriptor{c.image("leaf")}, 1001)...)
		},
		"more than 1000 manifests": func(c crafted) v1.Descriptor {
			var leaves []v1.Descriptor
			for i := range 1200 {
				leaves = append(leaves, c.image(fmt.Sprint(i)))
			}
			return c.index(c.index(leaves[:600]...), c.index(leaves[600:]...))
		},
		"or a size of up to": func(c crafted) v1.Descriptor {
			return c.image("huge", v1.Descriptor{Digest: c.add("", "layer").Digest, Size: 1 << 50})
		},
		"schema version 1":  func(c crafted) v1.Descriptor { return c.add("", map[string]int{"schemaVersion": 1}) },
		"is not a manifest": func(c crafted) v1.Descriptor { return c.add("", "text") },
	} {
		_, err := new(transfer.Copier).Copy(t.Context(), p.craftedJob(craft))
		h.Contains(t, fmt.Sprint(err), want)
		h.Equal(t, want, transfer.CauseOf(err), transfer.Invalid)
	}
	h.Equal(t, "the writes", ocitest.Matching(p.to.TakeRequests(), "POST"), []string{})
}

func TestTheURLsOfALayerAreNotFollowed(t *testing.T) {
	t.Parallel()
	p, elsewhere := inMemory(t), ocitest.New(t)
	absent, _, _ := v1.SHA256(strings.NewReader("absent"))
	withLayer := func(mediaType types.MediaType) transfer.Job {
		return p.craftedJob(func(c crafted) v1.Descriptor {
			return c.image("db", v1.Descriptor{MediaType: mediaType, Digest: absent, Size: 6, URLs: []string{elsewhere.Server.URL}})
		})
	}
	_, err := new(transfer.Copier).Copy(t.Context(), withLayer(types.OCILayer))
	h.Equal(t, "the cause", transfer.CauseOf(err), transfer.Missing)
	h.Equal(t, "the blobs of an image with a foreign layer", len(p.copy(withLayer(types.DockerForeignLayer)).Blobs), 1)
	h.Equal(t, "the requests to the URL", elsewhere.TakeRequests(), nil)
}

// stuck is a source whose blobs arrive only once a channel is closed.
type stuck struct {
	transfer.Source
	until chan struct{}
}

func (s stuck) Blob(ctx context.Context, digest string) (io.ReadCloser, error) {
	select {
	case <-s.until:
		return s.Source.Blob(ctx, digest)
	case <-time.After(h.Patience):
		return nil, errors.New("the image behind this one was held up")
	}
}

func TestSlowImagesHoldUpNoOther(t *testing.T) {
	t.Parallel()
	p, lastIsDone := inMemory(t), make(chan struct{})
	var jobs []transfer.Job
	for i := range transfer.Parallel + 1 {
		job := p.job(p.from.Push(fmt.Sprint("db:", i), ocitest.Image(t, nil, layer(t, fmt.Sprint(i)))))
		if i < transfer.Parallel {
			job.From = transfer.Only(stuck{transfer.Repository{Client: p.reading, Path: "db"}, lastIsDone})
		}
		jobs = append(jobs, job)
	}
	new(transfer.Copier).CopyAll(t.Context(), jobs, func(i int, _ transfer.Copy, err error) {
		if err != nil {
			t.Error(err)
		}
		if i == transfer.Parallel {
			close(lastIsDone)
		}
	})
}

func TestWhatIsLostIsNoticedAndCopiedAgain(t *testing.T) {
	t.Parallel()
	p, own := toDistribution(t), layer(t, "db")
	image := p.from.Push("db:1", ocitest.Image(t, nil, own))
	job := p.job(image)
	record := p.copy(job)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodDelete, "http://"+p.to.Host+"/v2/db/blobs/"+digestOf(t, own), nil)
	h.Check(t, err)
	response, err := http.DefaultClient.Do(request)
	h.Check(t, err)
	response.Body.Close()
	h.Equal(t, "lost with its layer", errors.Is(transfer.Check(t.Context(), job.To, record), transfer.ErrLost), true)
	p.copy(job)
	h.Check(t, transfer.Check(t.Context(), job.To, record))
	p.to.Delete(p.there(image))
	h.Equal(t, "lost with its manifest", errors.Is(transfer.Check(t.Context(), job.To, record), transfer.ErrLost), true)
}

func TestDeleteSparesAllThatIsNotOursAlone(t *testing.T) {
	t.Parallel()
	p := toDistribution(t)
	images := map[string]v1.Image{}
	for _, name := range []string{"ours", "found", "tagged since", "own platform", "shared platform"} {
		images[name] = ocitest.Image(t, nil, layer(t, name))
	}
	indexOf := func(names ...string) (index v1.ImageIndex) {
		index = empty.Index
		for _, name := range names {
			index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: images[name]})
		}
		return index
	}
	p.to.Push("db:found", images["found"])
	ours := p.from.Push("db:1", images["ours"])
	for _, form := range ocitest.Forms {
		p.from.Sign(ocitest.NewKey(t), form, ours)
	}
	var unwanted []transfer.Copy
	for _, image := range []string{
		ours, p.from.Push("db:2", images["found"]), p.from.Push("db:3", images["tagged since"]), p.from.Push("db:4", indexOf("own platform", "shared platform")),
	} {
		unwanted = append(unwanted, p.copy(p.job(image)))
	}
	kept := p.copy(p.job(p.from.Push("db:5", indexOf("shared platform"))))
	p.to.Push("db:since", images["tagged since"])

	for range 2 {
		inUse, err := transfer.Delete(t.Context(), p.at("db"), unwanted, []transfer.Copy{kept})
		h.Check(t, err)
		h.Equal(t, "in use", inUse, []string{digestOf(t, images["found"]), digestOf(t, images["tagged since"])})
	}
	for name, stays := range map[string]bool{"ours": false, "found": true, "tagged since": true, "own platform": false, "shared platform": true} {
		h.Equal(t, name+" stays", p.to.Has("db@"+digestOf(t, images[name])), stays)
	}
	h.Check(t, transfer.Check(t.Context(), p.at("db"), kept))
	h.Equal(t, "the tags of signatures", ocitest.Matching(p.to.Tags("db"), "sha256-"), []string{})
}

func TestAStreamGoesThroughARegistryThatSpeaksHTTP2(t *testing.T) {
	t.Parallel()
	to := ocitest.Start(t, func(handler http.Handler) *httptest.Server {
		server := httptest.NewUnstartedServer(handler)
		server.EnableHTTP2 = true
		server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
		server.StartTLS()
		return server
	})
	var versions sync.Map
	to.SetFault(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		versions.Store(fmt.Sprint(request.Method, " ", request.URL.Query().Has("digest")), request.ProtoMajor)
		registry.ServeHTTP(w, request)
	})
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: to.Server.Certificate().Raw})
	transport := httpclient.New(httpclient.Options{Timeout: h.Patience, CAFile: h.WriteFile(t, t.TempDir()+"/ca.pem", string(certificate))})
	defer transport.Close()
	client, err := ociclient.Connect(t.Context(), ociclient.Options{Endpoint: to.Host, Push: true, Transport: transport, Limits: limit.Default()})
	h.Check(t, err)
	from := ocitest.New(t)
	p := pair{t, from, to, connect(t, from, false), client}
	p.copy(p.job(from.Push("db:1", ocitest.Image(t, nil, layer(t, "db")))))
	ofBlobs, _ := versions.Load("PUT true")
	ofManifests, _ := versions.Load("PUT false")
	h.Equal(t, "the versions of HTTP", fmt.Sprint(ofBlobs, ofManifests), "1 2")
}

func TestACopyLogsInAtBothEnds(t *testing.T) {
	t.Parallel()
	from, to := ocitest.New(t), ocitest.New(t)
	from.SetFault(ocitest.Harbor("secret"))
	to.SetFault(ocitest.Harbor("secret"))
	p := newPair(t, from, to)
	image := from.Push("db:1", ocitest.Image(t, nil, layer(t, "db")))
	p.copy(p.job(image))
	h.Equal(t, "has the image", to.Has(p.there(image)), true)
}
