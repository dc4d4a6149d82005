"""The studies that ship with llmabm. Each uses only the public API, as a user's own model would."""

STUDIES = {
    "debate": "llmabm.models.debate:Debate",
    "town": "llmabm.models.town:Town",
    "partisan": "llmabm.models.partisan:Partisan",
    "survey": "llmabm.models.survey:Survey",
    "news": "llmabm.models.news:News",
    "games": "llmabm.models.games:Games",
    "questionnaire": "llmabm.models.questionnaire:Questionnaire",
    "scenario": "llmabm.models.scenario:Scenario",
    "selftuning": "llmabm.models.partisan.selftuning:SelfInterview",
    "phase": "llmabm.models.debate.exact:PhaseDiagram",
    "audit": "llmabm.models.debate.exact:Audit",
}
MAIN_STUDIES = ("debate", "town", "partisan", "survey", "news", "games", "questionnaire", "scenario")
"""Those that have a page in the app."""

_PROMPTS_OF_TALK = "heard", "scene", "speak", "tell", "tell_prefill", "who_told"
REMOVED_SETTINGS: dict[str, dict[str, object]] = {
    "town": {"reported_speech": True} | {f"prompts.{name}": None for name in _PROMPTS_OF_TALK},
}
"""Settings that stored configs and manifests may still list: the value that now always holds, or None for any."""
