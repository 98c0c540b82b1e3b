package docs

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	h "catalogsync/test/harness"
)

// A flag is described once for all commands if at least this many have it with the same meaning.
const sharedFrom = 3

// help is what `catalogsync COMMAND --help` prints.
type help struct {
	name, description, usage, example string
	options                           []option
}

type option struct{ name, shorthand, argument, meaning, fallback string }

var (
	optionLine = regexp.MustCompile(`^  (?:(-\w), |    )(--\S+)(?: (\S+))?  +(.*?)(?: (\(default .*\)))?$`)
	// typedWord finds what Markdown should set as code: a flag, a variable or a config key.
	typedWord = regexp.MustCompile(`\B--[a-z][a-z-]*|\bCATALOGSYNC_\w*|\b[a-z][a-z.]*[A-Z][A-Za-z]+\b|\blisten\.http\b|\bmirror\.to\b`)
)

func TestThePageOfCommandsIsTheirHelp(t *testing.T) {
	root := h.Run(t, 0, "--help").Stdout
	var commands []help
	for _, line := range section(root, "Available Commands") {
		if name := strings.Fields(line)[0]; name != "help" && name != "completion" {
			commands = append(commands, readHelp(t, name))
		}
	}
	shared := sharedOptions(commands)

	var page strings.Builder
	page.WriteString("# Commands\n\n<!-- Generated from the help by: go test ./test/docs -update -->\n\n")
	fmt.Fprintf(&page, "%s\n\n", markUp(description(root)))
	page.WriteString("[Reports](reports.md) explains what the commands print. `catalogsync completion` sets up a shell's completion.\n\n")
	page.WriteString("## Shared flags\n\nEach command names the ones that it takes.\n\n")
	for _, name := range slices.Sorted(maps.Keys(shared)) {
		page.WriteString(shared[name].item())
	}
	for _, command := range commands {
		page.WriteString(command.markdown(shared))
	}
	expectGenerated(t, "docs/reference/commands.md", page.String())
}

func readHelp(t *testing.T, name string) help {
	text := h.Run(t, 0, name, "--help").Stdout
	command := help{
		name:        name,
		description: description(text),
		usage:       strings.TrimSuffix(strings.TrimSpace(section(text, "Usage")[0]), " [flags]"),
	}
	for _, line := range section(text, "Examples") {
		command.example += strings.TrimPrefix(line, "  ") + "\n"
	}
	for _, line := range section(text, "Flags") {
		match := optionLine.FindStringSubmatch(line)
		if match == nil {
			t.Fatalf("the help of %s has a line that is no flag: %q", name, line)
		}
		if match[2] != "--help" {
			command.options = append(command.options, option{name: match[2], shorthand: match[1], argument: match[3], meaning: match[4], fallback: match[5]})
		}
	}
	return command
}

func description(help string) string {
	text, _, _ := strings.Cut(help, "\n\nUsage:")
	return strings.TrimSuffix(text, ".") + "."
}

// section returns the lines under a heading of the help, up to the next heading.
func section(help, heading string) (lines []string) {
	_, rest, _ := strings.Cut(help, "\n"+heading+":\n")
	for line := range strings.SplitSeq(rest, "\n") {
		if line == "" {
			continue
		}
		if len(lines) > 0 && !strings.HasPrefix(line, " ") {
			break
		}
		lines = append(lines, line)
	}
	return lines
}

// sharedOptions returns each flag that many commands have, in its most common meaning. An argument or a default that differs among them is left out.
func sharedOptions(commands []help) map[string]option {
	uses := map[string][]option{}
	for _, command := range commands {
		for _, o := range command.options {
			uses[o.name+o.meaning] = append(uses[o.name+o.meaning], o)
		}
	}
	shared, most := map[string]option{}, map[string]int{}
	for _, key := range slices.Sorted(maps.Keys(uses)) {
		common, count := uses[key][0], len(uses[key])
		for _, o := range uses[key] {
			if o.argument != common.argument {
				common.argument = ""
			}
			if o.fallback != common.fallback {
				common.fallback = ""
			}
		}
		if count >= sharedFrom && count > most[common.name] {
			shared[common.name], most[common.name] = common, count
		}
	}
	return shared
}

func (c help) markdown(shared map[string]option) string {
	var own string
	var others []string
	for _, o := range c.options {
		switch common := shared[o.name]; {
		case common.meaning != o.meaning:
			own += o.item()
		case common.argument != o.argument:
			others = append(others, code(o.name+" "+o.argument))
		default:
			others = append(others, code(o.name))
		}
	}
	if len(others) > 0 {
		own += "- Shared: " + strings.Join(others, ", ") + "\n"
	}
	text := fmt.Sprintf("\n## %s\n\n```\n%s\n```\n\n%s\n", c.name, c.usage, markUp(c.description))
	if own != "" {
		text += "\n" + own
	}
	if c.example != "" {
		text += "\n```sh\n" + c.example + "```\n"
	}
	return text
}

func (o option) item() string {
	argument := o.argument
	if !strings.Contains(argument, "|") {
		argument = strings.ToUpper(argument)
	}
	names := code(strings.TrimSpace(o.name + " " + argument))
	if o.shorthand != "" {
		names = code(o.shorthand) + ", " + names
	}
	return fmt.Sprintf("- %s: %s\n", names, markUp(strings.TrimSpace(o.meaning+" "+o.fallback)))
}

// markUp leaves alone what the help has put in backticks itself.
func markUp(text string) string {
	parts := strings.Split(text, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = typedWord.ReplaceAllStringFunc(parts[i], code)
	}
	return strings.Join(parts, "`")
}
