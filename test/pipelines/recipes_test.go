package pipelines

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	h "catalogsync/test/harness"
)

func read(t *testing.T, path ...string) string {
	data, err := os.ReadFile(filepath.Join(path...))
	h.Check(t, err)
	return string(data)
}

// repository returns a shell in a new Git repository, which then holds the site's config.
func (s *site) repository() *h.Shell {
	shell := h.NewShell(s.t, h.Tool(s.t, "git", "install git"))
	shell.Env = append(shell.Env, "GIT_CONFIG_GLOBAL="+os.DevNull)
	shell.Run("git init -q -b main && git config user.name test && git config user.email test@example.com && git commit -q --allow-empty -m first")
	s.config = filepath.Join(shell.Dir, "config.yaml")
	return shell
}

func (s *site) edit(old, replacement string) {
	text := read(s.t, s.config)
	h.Contains(s.t, text, old)
	h.WriteFile(s.t, s.config, strings.Replace(text, old, replacement, 1))
}

func (s *site) published() string {
	files, _ := s.Pull("prod:latest")
	return files["configs/cache/catalog.json"]
}

const commit = "git add config.yaml && git commit -q -m change"

// The recipes' commands run as they are written, and their YAML is put where they say.
func TestTheRecipes(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	shell := s.repository()
	h.WriteFile(t, s.config, strings.NewReplacer("name: up,", "name: upstream,", "[up]", "[upstream]").Replace(
		s.text("packages: [cache]", "rules:", `  - {package: "*", minAge: 7d, approval: risky}`, "approved:")))
	s.offer(s.operator("cache", "1.0.0", "1.1.0"), s.operator("web", "1.0.0"))
	shell.Run("catalogsync sync -c config.yaml || true; catalogsync pending --approvals -c config.yaml | tee -a config.yaml; catalogsync sync -c config.yaml; " + commit)
	const limit = `{"type": "olm.maxOpenShiftVersion", "value": "4.18"}`
	h.WriteFile(t, filepath.Join(shell.Dir, "east.yaml"), installed("shop", "cache", "1.1.0", limit))

	snippets := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(read(t, h.Root(), "docs/guides/recipes.md"), -1)
	var recipe string
	printed, images := map[string]string{}, map[string]string{}
	for _, step := range h.ReadGuide(t, "guides/recipes.md") {
		switch step.Heading {
		case "A pull request":
			s.edit("packages: [cache]", "packages: [cache, web]")
		case "An emergency block":
			s.edit("    approved:", snippets[0][1]+"    approved:")
		case "An urgent release":
			s.offer(s.operator("cache", "1.0.0", "1.1.0", "1.2.0!"), s.operator("web", "1.0.0"))
		case "An OpenShift upgrade":
			s.edit("catalogs:\n", "catalogs:\n"+snippets[1][1])
		default:
			// These two exit 1 for what they find.
			script := regexp.MustCompile(`(?m)^catalogsync (doctor|installs) .*$`).ReplaceAllString(step.Script, `$0 || echo "exit $$?"`)
			printed[recipe] += shell.Run(script)
			images[recipe] = s.published()
			continue
		}
		recipe = step.Heading
	}
	h.Contains(t, read(t, shell.Dir, "comment.md"), "would wait: web.v1.0.0")
	h.Contains(t, images["A pull request"], `"cache.v1.1.0"`)
	h.Contains(t, printed["An emergency block"], "cache 1.1.0 would be blocked in east/shop")
	h.Contains(t, images["An emergency block"], `"cache.v1.0.0"`)
	lacks(t, images["An emergency block"], `"cache.v1.1.0"`)
	h.Contains(t, printed["An urgent release"], "new-rights", "prod/cache@1.2.0 is served")
	h.Contains(t, images["An urgent release"], `"cache.v1.2.0"`)
	h.Contains(t, printed["An OpenShift upgrade"], "blocks-openshift", "1.2.0", "Order for OpenShift 4.19", "exit 1")
	lacks(t, printed["An emergency block"], "exit 2")
}

func TestTheExampleWorkflow(t *testing.T) {
	t.Parallel()
	var workflow struct {
		Env  map[string]string
		Jobs map[string]struct {
			Steps []struct {
				Name, Run string
				Env       map[string]string
			}
		}
	}
	h.Check(t, yaml.Unmarshal([]byte(read(t, h.Root(), "examples/github-workflow.yaml")), &workflow))
	s := newSite(t)
	shell := s.repository()
	// runJob starts from a runner with no store, and returns the job's summary and whether it failed.
	runJob := func(name string, env ...string) (summary string, failed bool) {
		temporary := t.TempDir()
		s.loseStore()
		runner := *shell
		runner.Env = []string{"RUNNER_TEMP=" + temporary, "GITHUB_STEP_SUMMARY=" + temporary + "/summary", "FAIL_ON=" + workflow.Env["FAIL_ON"]}
		runner.Env = slices.Concat(env, runner.Env, shell.Env)
		for _, step := range workflow.Jobs[name].Steps {
			// An expression in a script would let a pull request's text be run, and its job must have no secret.
			lacks(t, step.Run, "${{")
			for _, value := range step.Env {
				if name == "plan" {
					lacks(t, value, "secrets.")
				}
			}
			if strings.Contains(step.Run, "catalogsync ") {
				script := h.WriteFile(t, filepath.Join(temporary, "step.sh"), step.Run)
				failed = failed || strings.Contains(runner.Run("sh -e "+script+" || echo the step failed"), "the step failed")
			}
		}
		return read(t, temporary, "summary"), failed
	}
	expect := func(job string, fails bool, text string, env ...string) {
		t.Helper()
		summary, failed := runJob(job, env...)
		h.Contains(t, summary, text)
		h.Equal(t, "whether "+job+" has failed", failed, fails)
	}

	s.offer(several("a", "b", "c")...)
	s.configure()
	shell.Run(commit)
	expect("plan", false, "+ catalog prod")
	expect("publish", false, "published "+s.Host)

	s.configure("packages: [a, b]")
	shell.Run(commit)
	expect("plan", true, "### Failed on\n\n- ! `prod`: `package c goes")
	expect("publish", true, "nothing was published")
	expect("publish", false, "published "+s.Host, "ACCEPT=true")
	expect("publish", false, "published "+s.Host)
}
