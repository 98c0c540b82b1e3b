package mirror

import (
	"regexp"
	"slices"
	"strings"

	"catalogsync/internal/imageref"
)

// relatedPrefix starts the variables in which, by operator-sdk's convention, an operator is given the images that it runs.
const relatedPrefix = "RELATED_IMAGE"

// settingsOf returns the images in a container's variables and arguments.
func settingsOf(c container) []mention {
	var mentions []mention
	for _, variable := range c.Env {
		value := strings.TrimSpace(variable.Value)
		name := strings.ToUpper(variable.Name)
		inFull := namedInFull(value)
		switch {
		case strings.HasPrefix(name, relatedPrefix) && isImageName(value):
			mentions = append(mentions, mention{text: value, role: AsRelated})
		case len(inFull) > 0:
			mentions = append(mentions, mentionsFrom(inFull, AsSetting, "")...)
		case value == "":
		case strings.HasPrefix(name, relatedPrefix), endsInImage.MatchString(name), strings.Contains(name, "IMAGE") && isImageName(value):
			mentions = append(mentions, mention{text: value, doubtfulIn: "the variable " + variable.Name})
		}
	}
	commandLine := strings.Join(slices.Concat(c.Command, c.Args), " ")
	return append(mentions, mentionsFrom(namedInFull(commandLine), AsSetting, "")...)
}

var endsInImage = regexp.MustCompile(`(^|[_-])(IMAGE|IMG)$`)

// isImageName is false for a lone word, which is more often a tag, a registry or a part of a name.
func isImageName(text string) bool {
	if !strings.ContainsAny(text, "/:") {
		return false
	}
	_, err := ParseReference(text)
	return err == nil
}

// namedInFull returns the words of a text that have a registry, a path, and a tag or a digest. Little else looks like that.
func namedInFull(text string) []string {
	var images []string
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r <= ' ' || strings.ContainsRune(`"'=,;[]`, r) }) {
		word = strings.TrimPrefix(strings.TrimPrefix(word, "oci://"), "docker://")
		_, path, _ := strings.Cut(word, "/")
		if strings.Contains(path, ":") && imageref.HasHost(word) {
			images = append(images, word)
		}
	}
	return images
}

func mentionsFrom(images []string, role Role, doubtfulIn string) []mention {
	mentions := make([]mention, len(images))
	for i, image := range images {
		mentions[i] = mention{image, role, doubtfulIn}
	}
	return mentions
}

// unescaper separates the words of JSON whose strings hold whole files.
var unescaper = strings.NewReplacer(`\n`, " ", `\t`, " ", `\r`, " ", `\`, " ")

// possibleImagesIn returns the images in an object that the operator may only read, or that the user may never apply.
func possibleImagesIn(object []byte, place string) []mention {
	return mentionsFrom(namedInFull(unescaper.Replace(string(object))), "", place)
}
