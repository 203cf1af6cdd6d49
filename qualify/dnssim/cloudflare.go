package dnssim

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/regent/regent/dns/record"
)

type object = map[string]any

var (
	cloudflareFaults = map[Fault]refusal{
		Deny:     {http.StatusForbidden, "10000", "the token may not do this"},
		Throttle: {http.StatusTooManyRequests, "971", "too many requests"},
		Fail:     {http.StatusInternalServerError, "10001", "internal error"},
	}
	errNoCloudflareZone   = refusal{http.StatusNotFound, "7003", "no such zone"}
	errNoCloudflareRecord = refusal{http.StatusNotFound, "81044", "no such record"}
)

func (s *Simulator) routeCloudflare(mux *http.ServeMux) {
	for pattern, handle := range map[string]func(*http.Request, *zone) (object, error){
		"GET /client/v4/zones":                            s.cloudflareZones,
		"GET /client/v4/zones/{zone}/dns_records":         s.cloudflareList,
		"POST /client/v4/zones/{zone}/dns_records":        s.cloudflareCreate,
		"DELETE /client/v4/zones/{zone}/dns_records/{id}": s.cloudflareDelete,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			var reply object
			var err error
			switch z := s.zoneByID(r.PathValue("zone")); {
			case r.Header.Get("Authorization") != "Bearer "+s.token:
				err = refusal{http.StatusForbidden, "9109", "invalid token in " + r.Header.Get("Authorization")} // as a careless proxy might echo it
			case z == nil && r.PathValue("zone") != "":
				err = errNoCloudflareZone
			default:
				reply, err = handle(r, z)
			}
			w.Header().Set("Content-Type", "application/json")
			respond(w, err, cloudflareFaults, func(refused refusal) {
				if refused.status == http.StatusTooManyRequests {
					w.Header().Set("Retry-After", "1")
				}
				w.WriteHeader(refused.status)
				_ = json.NewEncoder(w).Encode(object{"success": false, "errors": []object{{"code": json.Number(refused.code), "message": refused.message}}})
			}, func() {
				reply["success"], reply["errors"] = true, []object{}
				_ = json.NewEncoder(w).Encode(reply)
			})
		})
	}
}

// cloudflarePage performs a call that lists, and returns the page that it asks for.
func cloudflarePage[T any](s *Simulator, r *http.Request, call Call, usual int, list func() []T, show func(T) object) (object, error) {
	page, _ := strconv.Atoi(r.FormValue("page"))
	size, _ := strconv.Atoi(r.FormValue("per_page"))
	call.Page, size = max(page, 1), cmp.Or(max(size, 0), usual)
	result, total := []object{}, 0
	err := s.perform(call, func() error {
		all := list()
		size, total = min(size, s.pageSize), len(all)
		for _, item := range all[min((call.Page-1)*size, total):min(call.Page*size, total)] {
			result = append(result, show(item))
		}
		return nil
	})
	return object{"result": result, "result_info": object{"page": call.Page, "per_page": size, "count": len(result), "total_count": total, "total_pages": (total + size - 1) / size}}, err
}

func (s *Simulator) cloudflareZones(r *http.Request, _ *zone) (object, error) {
	name := record.Name(r.FormValue("name"))
	return cloudflarePage(s, r, Call{Zone: name, Name: name}, 20, func() []*zone {
		return slices.DeleteFunc(slices.Clone(s.zones), func(z *zone) bool { return name != "" && z.name != name })
	}, func(z *zone) object { return object{"id": zoneID(z.name), "name": z.name, "status": "active"} })
}

func (s *Simulator) cloudflareList(r *http.Request, z *zone) (object, error) {
	name, t := record.Name(strings.ToLower(r.FormValue("name"))), record.Type(r.FormValue("type"))
	exact, part := r.FormValue("content.exact"), strings.ToLower(r.FormValue("content.contains"))
	return cloudflarePage(s, r, Call{Zone: z.name, Name: name}, 100, func() []Entry {
		entries := z.entries
		if name != "" {
			entries = z.at(name)
		}
		return where(entries, func(e Entry) bool {
			own := e.Name == z.name && (e.Type == "SOA" || e.Type == "NS") // which Cloudflare does not list
			return !own && (t == "" || e.Type == t) && (exact == "" || strings.EqualFold(content(e), exact)) && (part == "" || strings.Contains(strings.ToLower(content(e)), part))
		})
	}, cloudflareRecord)
}

func content(e Entry) string {
	if e.Type == record.CNAME {
		return strings.TrimSuffix(e.Value, ".")
	}
	return e.Value
}

func cloudflareRecord(e Entry) object {
	if e.Proxied {
		e.TTL = 1
	}
	return object{"id": e.id, "name": e.Name, "type": e.Type, "content": content(e), "ttl": e.TTL, "proxied": e.Proxied}
}

func (s *Simulator) cloudflareCreate(r *http.Request, z *zone) (object, error) {
	var in struct {
		Name, Content string
		Type          record.Type
		TTL           int
		Proxied       bool
	}
	if json.NewDecoder(r.Body).Decode(&in) != nil || in.TTL != 1 && (in.TTL < 60 || in.TTL > 86400) {
		return nil, refusal{http.StatusBadRequest, "1004", "the record is not valid"}
	}
	e := Entry{Name: record.Listed(in.Name), Type: in.Type, TTL: in.TTL, Value: in.Content, Proxied: in.Proxied}
	if e.Name == "@" {
		e.Name = z.name
	} else if !e.Name.In(z.name) {
		e.Name += "." + z.name
	}
	err := s.perform(Call{Zone: z.name, Name: e.Name, Type: e.Type, Write: true}, func() error {
		entries := z.at(e.Name)
		switch {
		case slices.ContainsFunc(entries, func(other Entry) bool { return other.Type == e.Type && content(other) == content(e) }):
			return refusal{http.StatusBadRequest, "81058", "the same record exists"}
		case clashes(entries, e.Type) || e.Type == record.CNAME && len(entries) > 0:
			return refusal{http.StatusBadRequest, "81053", "a CNAME cannot share its name"}
		}
		z.put(e.Name, append(entries, e))
		return nil
	})
	return object{"result": cloudflareRecord(e)}, err
}

func (s *Simulator) cloudflareDelete(r *http.Request, z *zone) (object, error) {
	id := r.PathValue("id")
	meant := func(e Entry) bool { return e.id == id }
	s.mu.Lock()
	found := where(z.entries, meant)
	s.mu.Unlock()
	if len(found) == 0 {
		return nil, errNoCloudflareRecord
	}
	e := found[0]
	return object{"result": object{"id": id}}, s.perform(Call{Zone: z.name, Name: e.Name, Type: e.Type, Write: true, Removes: true}, func() error {
		if !slices.ContainsFunc(z.at(e.Name), meant) {
			return errNoCloudflareRecord
		}
		z.put(e.Name, slices.DeleteFunc(z.at(e.Name), meant))
		return nil
	})
}
