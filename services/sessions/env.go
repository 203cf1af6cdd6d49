package sessions

import "encoding/json"

func (s *Service) sealEnv(id string, env map[string]string) ([]byte, error) {
	if len(env) == 0 {
		return nil, nil
	}
	plain, err := json.Marshal(env)
	if err != nil {
		return nil, err
	}
	return s.Keys.Seal(plain, "sessions.env "+id)
}

func (s *Service) openEnv(id string, sealed []byte) (env map[string]string, err error) {
	if sealed == nil {
		return nil, nil
	}
	plain, err := s.Keys.Open(sealed, "sessions.env "+id)
	if err == nil {
		err = json.Unmarshal(plain, &env)
	}
	return env, err
}
