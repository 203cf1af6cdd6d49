package authority

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
)

// feed tells of this main's commits by the tables that they wrote. Only the leader
// writes, so on the leader that is every change, and the database need not be
// asked. It errs on one side: a statement that matched no row counts too.
type feed struct {
	mu          sync.Mutex
	topics      map[string]topic
	byStatement map[string][]topic  // the program's statements are few
	reaching    *Term               // in which reach was read, since a term may migrate
	reach       map[string][]string // for a table or function, those that write or call it
}

// topic is the watchers of a table, or of a function that may write one.
type topic map[Bell]bool

var writtenOrCalled = regexp.MustCompile(`\b(?:into|update|delete\s+from|truncate)\s+(?:only\s+|table\s+)?"?(\w+)|(\w+)\(`)

// mentions returns the tables that sql writes and the functions that it calls,
// among other words.
func mentions(sql string) (names []string) {
	for _, match := range writtenOrCalled.FindAllStringSubmatch(strings.ToLower(sql), -1) {
		names = append(names, match[1]+match[2])
	}
	return names
}

// named needs the lock.
func (f *feed) named(names []string) (topics []topic) {
	if f.topics == nil {
		f.topics, f.byStatement = map[string]topic{}, map[string][]topic{}
	}
	for _, name := range names {
		if f.topics[name] == nil {
			f.topics[name] = topic{}
		}
		topics = append(topics, f.topics[name])
	}
	return topics
}

// publish takes the statements of a commit and its outcome, before its caller
// learns of that. One in doubt is told of, though it may land later or never.
func (f *feed) publish(statements []*pgx.QueuedQuery, outcome error) {
	if outcome != nil && !errors.Is(outcome, ErrUnknown) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, statement := range statements {
		topics, known := f.byStatement[statement.SQL]
		if !known {
			topics = f.named(mentions(statement.SQL))
			f.byStatement[statement.SQL] = topics
		}
		for _, t := range topics {
			for watcher := range t {
				watcher.Ring()
			}
		}
	}
}

// Watch returns a channel that holds a token after each commit that wrote one of
// the tables, and is closed when ctx or the term ends. Watch first, then read.
func (t *Term) Watch(ctx context.Context, tables ...string) (<-chan struct{}, error) {
	topics, err := t.topics(ctx, tables)
	if err != nil {
		return nil, err
	}
	f, changed := &t.db.feed, NewBell()
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, topic := range topics {
		topic[changed] = true
	}
	ctx, end := context.WithCancel(ctx)
	release := context.AfterFunc(t.Context(), end)
	context.AfterFunc(ctx, func() {
		release()
		f.mu.Lock()
		defer f.mu.Unlock()
		for _, topic := range topics {
			delete(topic, changed)
		}
		close(changed)
	})
	return changed, nil
}

// Watch is the present term's Watch. It fails at once on a main that has none.
func (k *Keeper) Watch(ctx context.Context, tables ...string) (<-chan struct{}, error) {
	term := k.term.Load()
	if term == nil || term.Context().Err() != nil {
		return nil, ErrFenced
	}
	return term.Watch(ctx, tables...)
}

// topics returns the tables, and whatever can change them through a cascade, a
// trigger or a function.
func (t *Term) topics(ctx context.Context, tables []string) ([]topic, error) {
	reach, err := t.reach(ctx)
	if err != nil {
		return nil, err
	}
	for _, table := range tables {
		if _, exists := reach[table]; !exists {
			return nil, fmt.Errorf("there is no table named %s", table)
		}
	}
	names := slices.Clone(tables)
	for i := 0; i < len(names); i++ {
		for _, source := range reach[names[i]] {
			if !slices.Contains(names, source) {
				names = append(names, source)
			}
		}
	}
	t.db.feed.mu.Lock()
	defer t.db.feed.mu.Unlock()
	return t.db.feed.named(names), nil
}

func (t *Term) reach(ctx context.Context) (map[string][]string, error) {
	f := &t.db.feed
	f.mu.Lock()
	reach, fresh := f.reach, f.reaching == t
	f.mu.Unlock()
	if fresh {
		return reach, nil
	}
	// Each row says, as SQL would, what follows from writing or calling a source.
	effects, err := All[struct{ Source, SQL string }](ctx, t.db, `
		WITH ours AS (SELECT `+ownSchema+` AS space)
		SELECT proname::text AS source, prosrc AS sql FROM pg_proc, ours WHERE pronamespace = space
		UNION SELECT relname, 'update ' || relname FROM pg_class, ours WHERE relnamespace = space AND relkind IN ('r', 'p')
		UNION SELECT tgrelid::regclass::text, tgfoid::regproc || '()' FROM pg_trigger WHERE NOT tgisinternal
		UNION SELECT confrelid::regclass::text, 'update ' || conrelid::regclass FROM pg_constraint
			WHERE contype = 'f' AND (confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd'))`)
	if err != nil {
		return nil, err
	}
	reach = map[string][]string{}
	for _, effect := range effects {
		for _, name := range mentions(effect.SQL) {
			reach[name] = append(reach[name], effect.Source)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.reach, f.reaching = reach, t
	return reach, nil
}
