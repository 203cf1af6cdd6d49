// Package dotenv reads .env files without ever changing a value unasked.
//
// The format has no standard. Where its readers would take a line in different
// ways, this one refuses it and says how to write it. That is why it is not a
// library: godotenv expands $ and quotes values in its errors, and go-envparse
// reads no value of several lines.
package dotenv

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFile is in bytes, and what one request can carry.
const maxFile = 1 << 20

// Variable is one assignment.
type Variable struct{ Name, Value string }

var (
	assignment = regexp.MustCompile(`^(?:export[ \t]+)?([A-Za-z_]\w*)[\t\p{Zs}]*=`)
	comment    = regexp.MustCompile(`[\t\p{Zs}]#`)
	reference  = regexp.MustCompile(`\$[A-Za-z_{(]`)
	lineEnds   = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	escapes    = map[byte]byte{'n': '\n', 'r': '\r', 't': '\t', '"': '"', '\\': '\\', '$': '$'}
)

// Parse returns a file's variables in order. With literal, a $NAME outside
// single quotes is text and not an error. Errors never quote the file.
func Parse(file io.Reader, literal bool) ([]Variable, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, encoding.BOMOverride(encoding.UTF8.NewDecoder())), maxFile+1))
	if err != nil {
		return nil, err
	} else if len(data) > maxFile {
		return nil, errors.New("it must be at most 1 MiB")
	}
	text := lineEnds.Replace(string(data))
	refuse := func(rest string, why error) error {
		return fmt.Errorf("line %d: %w", 1+strings.Count(text[:len(text)-len(rest)], "\n"), why)
	}
	if i := strings.IndexAny(text, "\x00\uFFFD"); i >= 0 {
		return nil, refuse(text[i:], errors.New("this is not UTF-8 text; save the file as UTF-8"))
	}
	var variables []Variable
	values := map[string]string{}
	for rest := text; ; {
		if rest = strings.TrimLeftFunc(rest, unicode.IsSpace); rest == "" {
			return variables, nil
		} else if rest[0] == '#' {
			_, rest, _ = strings.Cut(rest, "\n")
			continue
		}
		line, _, _ := strings.Cut(rest, "\n")
		match := assignment.FindStringSubmatch(line)
		if match == nil {
			return nil, refuse(rest, errors.New("write NAME=VALUE, with letters, digits and underscores in NAME, and quotes around a value of several lines"))
		}
		name := match[1]
		value, after, err := readValue(rest[len(match[0]):], literal)
		if err != nil {
			return nil, refuse(rest, err)
		}
		if earlier, seen := values[name]; !seen {
			values[name], variables = value, append(variables, Variable{name, value})
		} else if earlier != value {
			return nil, refuse(rest, fmt.Errorf("%s was given another value before; remove one of them", name))
		}
		rest = after
	}
}

var errReference = errors.New("the value has a $ that some programs would expand; put it in single quotes, or pass --literal to keep every $ as it is")

func readValue(text string, literal bool) (value, rest string, err error) {
	line, rest, _ := strings.Cut(text, "\n")
	start := strings.TrimLeftFunc(line, unicode.IsSpace)
	quoted := text[len(line)-len(start):]
	closed := false
	switch {
	case strings.HasPrefix(start, "'"):
		value, rest, closed = strings.Cut(quoted[1:], "'")
	case strings.HasPrefix(start, `"`):
		if value, rest, closed, err = readEscaped(quoted[1:], literal); err != nil {
			return "", "", err
		}
	case strings.IndexAny(start, "`“”‘’„") == 0:
		return "", "", errors.New(`quote the value with ' or ", and not with backticks or curly quotes`)
	default:
		value = strings.TrimSpace(comment.Split(line, 2)[0])
		switch {
		case !literal && reference.MatchString(value):
			err = errReference
		case strings.HasPrefix(value, "-----BEGIN") && !strings.Contains(value, "-----END"): // its last line could pass for NAME=
			err = errors.New("put quotes around a value of several lines")
		case strings.ContainsFunc(value, func(r rune) bool { return unicode.Is(unicode.Cf, r) }):
			err = errors.New("the value has an invisible character; remove it, or put the value in quotes to keep it")
		}
		return value, rest, err
	}
	if !closed {
		return "", "", errors.New("the value's quote is never closed")
	}
	after, rest, _ := strings.Cut(rest, "\n")
	if after = strings.TrimSpace(after); after != "" && after[0] != '#' {
		return "", "", errors.New(`text follows the value's closing quote; inside double quotes write \" for a quote`)
	}
	return value, rest, nil
}

// readEscaped reads up to a closing double quote.
func readEscaped(text string, literal bool) (value, rest string, closed bool, err error) {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		b := text[i]
		switch {
		case b == '"':
			return out.String(), text[i+1:], true, nil
		case b == '$' && !literal && reference.MatchString(text[i:min(i+2, len(text))]):
			return "", "", false, errReference
		case b == '\\' && i+1 < len(text):
			i++
			if b = escapes[text[i]]; b == 0 {
				return "", "", false, errors.New(`the value has a backslash that is not one of \n \r \t \" \\ \$; double it, or use single quotes`)
			}
		}
		out.WriteByte(b)
	}
	return "", "", false, nil
}
