"""Each hosted provider, on a mock in the shape of the replies and errors that its documents and users report."""

import itertools
import warnings

import genai_prices
import pytest
from helpers import ask, choose, outputs, say
from mock_server import Response, completion, conformist, error
from pydantic import BaseModel

from llmabm import BackendError, BudgetExceeded, InputError, MissingAnswer
from llmabm.batch import open_run, replay, run, sweep
from llmabm.llm import Budget, Message, Session, TextRequest, from_spec

pytestmark = pytest.mark.filterwarnings(
    "ignore:(The server (gave no log|refused|ignores|takes no)|Some Gemini|OpenRouter's|Ollama applies|DeepSeek may)"
)
SMALL = {"n": 4, "rounds": 1}


def cautions(folder):
    return " ".join(folder.summary["cautions"])


@pytest.mark.parametrize(
    ("provider", "variable", "path"),
    [
        ("anthropic", "ANTHROPIC_API_KEY", "/v1"),
        ("gemini", "GEMINI_API_KEY", "/v1beta/openai"),
        ("azure", "AZURE_OPENAI_API_KEY", "/openai/v1"),
        ("openrouter", "OPENROUTER_API_KEY", "/api/v1"),
        ("deepseek", "DEEPSEEK_API_KEY", "/v1"),
        ("ollama", "OLLAMA_API_KEY", "/v1"),
        ("vllm", "VLLM_API_KEY", "/v1"),
    ],
)
def test_a_short_spec_sends_its_own_key_and_never_openais(server, monkeypatch, provider, variable, path):
    monkeypatch.setenv("OPENAI_API_KEY", "openai-key")
    spec = f"{provider}:mock@{server.url.removesuffix('/v1')}"
    ask(spec, say)
    monkeypatch.setenv(variable, "own-key")
    ask(spec, say)
    assert server.keys == ["Bearer none", "Bearer own-key"]
    assert set(server.paths) == {f"{path}/chat/completions"}


@pytest.mark.parametrize(
    ("spec", "environment", "url"),
    [
        ("anthropic:m", {}, "https://api.anthropic.com/v1"),
        ("anthropic:m", {"ANTHROPIC_BASE_URL": "https://gateway.test/claude/"}, "https://gateway.test/claude/v1"),
        ("gemini:m", {}, "https://generativelanguage.googleapis.com/v1beta/openai"),
        (
            "azure:m",
            {"AZURE_OPENAI_ENDPOINT": "https://lab.openai.azure.com/"},
            "https://lab.openai.azure.com/openai/v1",
        ),
        ("openrouter:org/m:free", {}, "https://openrouter.ai/api/v1"),
        ("ollama:qwen3:8b", {}, "http://localhost:11434/v1"),
        ("ollama:m", {"OLLAMA_HOST": "0.0.0.0"}, "http://0.0.0.0:11434/v1"),
        ("ollama:m", {"OLLAMA_HOST": "box:8080"}, "http://box:8080/v1"),
        ("vllm:m", {"OPENAI_BASE_URL": "https://elsewhere.test/v1"}, "http://localhost:8000/v1"),
    ],
)
def test_where_a_short_spec_points(monkeypatch, spec, environment, url):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert from_spec(spec).identity() == {"model": spec.partition(":")[2], "url": url}


@pytest.mark.parametrize(
    ("url", "provider", "variable"),
    [
        ("https://api.anthropic.com/v1/", "anthropic", "ANTHROPIC_API_KEY"),
        ("https://generativelanguage.googleapis.com/v1beta/openai/", "gemini", "GEMINI_API_KEY"),
        ("https://lab.openai.azure.com/openai/v1", "azure", "AZURE_OPENAI_API_KEY"),
        ("https://openrouter.ai/api/v1", "openrouter", "OPENROUTER_API_KEY"),
        ("https://api.openai.com/v1", "openai", "OPENAI_API_KEY"),
        ("https://api.anthropic.com.elsewhere.test/v1", None, ""),
        ("https://elsewhere.test//api.anthropic.com/v1", None, ""),
    ],
)
def test_a_provider_is_known_by_its_url_and_nothing_is_contacted(monkeypatch, url, provider, variable):
    llm = from_spec(f"openai:m@{url}")
    assert (llm._provider and llm._provider.name, llm._key().variable) == (provider, variable)
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    assert llm._key().variable == variable


def test_azure_needs_an_address_and_an_unknown_provider_lists_the_known():
    with pytest.raises(InputError, match="AZURE_OPENAI_ENDPOINT"):
        from_spec("azure:my-deployment")
    with pytest.raises(InputError, match="anthropic, gemini"):
        from_spec("claude:sonnet")


def test_a_short_spec_is_priced_as_its_provider(server):
    usage = genai_prices.Usage(input_tokens=900, output_tokens=70)
    listed = genai_prices.calc_price(usage, "claude-haiku-4-5", provider_id="anthropic").total_price
    assert from_spec(f"anthropic:claude-haiku-4-5@{server.url}").price(900, 70) == float(listed) > 0


def openai_error(message, param=None, code=None):
    return error(400, message, type="invalid_request_error", param=param, code=code)


def openai(body, reasons=True):
    """A current model, which reasons unless told not to; or an older one, which knows nothing of that."""
    if "max_tokens" in body:
        return openai_error("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", "max_tokens")
    if not reasons and "reasoning_effort" in body:
        return openai_error("Unrecognized request argument supplied: reasoning_effort")
    if reasons and body.get("reasoning_effort") != "none" and "logprobs" in body:
        return openai_error("Unsupported parameter: 'logprobs' is not supported with this model.", "logprobs")
    if body.get("top_logprobs", 0) > 5:
        return openai_error("Invalid value for 'top_logprobs': must be less than or equal to 5.", "top_logprobs")
    if body["max_completion_tokens"] < 16:
        return openai_error("Could not finish the message because max_tokens or model output limit was reached.")
    return conformist(body)


@pytest.mark.parametrize(("told", "reasons"), [("openai", True), ("azure", True), ("openai", False), ("auto", False)])
def test_openai_scores_with_16_tokens_and_5_log_probabilities(server, told, reasons):
    plain = run("debate", "plain", llm=server.spec, conformity=0.5, **SMALL)
    server.respond = lambda body: openai(body, reasons)
    folder = run("debate", "out", llm=from_spec(server.spec, {"server": told}), conformity=0.5, **SMALL)
    assert folder.manifest["models"][0]["mode"] == "scores"
    assert outputs(folder.path, ["model.csv", "agents.csv"]) == outputs(plain.path, ["model.csv", "agents.csv"])


@pytest.mark.warns("The model reasons")
def test_openais_models_that_always_reason_are_sampled_at_temperature_one_and_refused_at_another(server):
    def respond(body):
        if "reasoning_effort" in body:
            return openai_error("Unsupported value: 'reasoning_effort' does not support 'none'.", "reasoning_effort")
        if body["temperature"] != 1:
            return openai_error("Unsupported value: 'temperature' does not support 0.5.", "temperature")
        if "logprobs" in body:
            return openai(body)
        if body["max_completion_tokens"] < 300:
            return openai(body | {"max_completion_tokens": 1})
        usage = {"prompt_tokens": 9, "completion_tokens": 301, "completion_tokens_details": {"reasoning_tokens": 300}}
        return completion(body, "b") | {"usage": usage}

    server.respond, llm = respond, from_spec(server.spec, {"server": "openai"})
    assert ask(llm, choose) == ["b"]
    with pytest.raises(BackendError, match="temperature cannot be left out"):
        ask(llm, choose, temperature=0.5)


@pytest.mark.warns("The provider's content filter")
def test_azures_content_filter_costs_one_answer(server):
    inner = {"code": "ResponsibleAIPolicyViolation", "content_filter_result": {"violence": {"filtered": True}}}
    message = "The response was filtered due to the prompt triggering Azure OpenAI's content management policy."
    filtered = error(400, message, type=None, param="prompt", code="content_filter", innererror=inner)
    server.respond = lambda body: filtered if "war" in body["messages"][-1]["content"] else completion(body, "Hi")

    async def either(agent):
        try:
            return await agent.say("war" if agent.unique_id == 1 else "peace")
        except MissingAnswer as missing:
            return "content filter" in str(missing)

    assert ask(f"azure:mock@{server.url}", either, n=3) == [True, "Hi", "Hi"]


@pytest.mark.warns("The provider's content filter|The server cannot continue")
def test_a_debate_with_a_bias_goes_on_where_the_filter_also_stops_the_question_alone(server):
    def respond(body):
        heard = body["messages"][-1]["content"].partition("chose: ")[2]
        return conformist(body) if "I" in heard else error(400, "Filtered.", code="content_filter")

    server.respond = respond
    folder = run("debate", "out", llm=f"azure:mock@{server.url}", **SMALL, start=0.75, bias=0.3)
    assert folder.model["missing"].tolist() == [0, 1]


def anthropic(body, prefills=True):
    if "temperature" in body and "top_p" in body:
        return openai_error("`temperature` and `top_p` cannot both be specified for this model. Please use only one.")
    if not prefills and body["messages"][-1]["role"] == "assistant":
        return openai_error("This model does not support assistant message prefill.")
    return conformist(body | {"temperature": min(1, body.get("temperature", 1))}, logprobs=False)


@pytest.mark.parametrize("prefills", [True, False])
@pytest.mark.parametrize("setting", [{"temperature": 0.5}, {"top_p": 0.9}])
def test_anthropic_gets_temperature_or_top_p_and_no_call_for_scores(server, prefills, setting):
    server.respond = lambda body: anthropic(body, prefills)
    folder = run("debate", "out", llm=f"anthropic:mock@{server.url}", **SMALL, **setting)
    assert len(server.requests) == 8 + (not prefills)
    assert all(setting.items() <= body.items() and "seed" not in body for body in server.requests)
    assert "sampled and parsed" in cautions(folder)
    assert ("prefills were not sent" in cautions(folder)) != prefills
    assert outputs(replay("out", "again").path) == outputs(folder.path)


@pytest.mark.warns("Before any debate")
def test_a_top_p_gives_way_at_temperature_0_so_that_partisans_can_be_surveyed(server):
    def respond(body):
        reply = anthropic(body)
        return (
            reply if isinstance(reply, Response) else completion(body, "7" if body.get("temperature") == 0 else "So.")
        )

    server.respond = respond
    folder = run("partisan", "out", llm=f"anthropic:mock@{server.url}", repetitions=1, cycles=1, control=False)
    assert set(folder.agents["rating"]) == {7}
    assert sum(body.get("top_p") == 0.9 for body in server.requests if "temperature" not in body) >= 2


def test_a_refused_temperature_of_0_is_not_blamed_on_the_user_alone(server):
    server.respond = lambda body: openai_error("`temperature` is deprecated for this model.")
    with pytest.raises(BackendError, match="at 0 whatever you set"):
        ask(f"anthropic:mock@{server.url}", say, temperature=0)


def test_behind_any_gateway_a_default_top_p_gives_way_to_the_temperature(server):
    server.respond = anthropic
    assert ask(server.spec, say, temperature=0.5) in (["O"], ["I"])
    assert server.requests[-1]["temperature"] == 0.5
    with pytest.raises(BackendError, match="cannot both"):
        ask(server.spec, say, temperature=0.5, top_p=0.9)


def test_a_temperature_above_anthropics_cap_is_refused_before_anything_is_spent(server, cli):
    result = cli("sweep", "debate", "--llm", f"anthropic:mock@{server.url}", "--vary", "temperature=0.5,1.5")
    assert (result.status, server.requests) == (2, [])
    assert "caps the temperature at 1" in result.err
    with pytest.raises(InputError, match="caps the temperature"):
        ask(f"openrouter:anthropic/claude-haiku-4.5@{server.url}", say, temperature=1.5)


def gemini_error(status, message, *details):
    return Response(status, [{"error": {"code": status, "message": message, "details": list(details)}}])


def gemini_quota(quota, limit=5):
    message = "You exceeded your current quota, please check your plan and billing details.\n"
    message += (
        f"* Quota exceeded for metric: generate_content_free_tier_requests, limit: {limit}\nPlease retry in 0.3s."
    )
    return gemini_error(429, message, {"violations": [{"quotaId": quota}]}, {"retryDelay": "0s"})


def gemini(body, thinks=800):
    if unknown := body.keys() & {"seed", "logprobs"}:
        return gemini_error(400, f'Invalid JSON payload received. Unknown name "{min(unknown)}": Cannot find field.')
    if thinks and "reasoning_effort" in body:
        return gemini_error(400, "Budget 0 is invalid. This model only works in thinking mode.")
    usage = {"prompt_tokens": 40, "completion_tokens": 1, "total_tokens": 41 + thinks}
    return conformist(body | {"temperature": 1}, logprobs=False) | {"usage": usage}


def test_a_temperature_that_a_gemini_model_would_ignore_is_refused(server):
    server.respond = lambda body: gemini(body, thinks=0)
    with pytest.raises(InputError, match="ignores the temperature"):
        run("debate", "out", llm=f"gemini:gemini-3.6-flash@{server.url}", temperature=0.3, **SMALL)
    assert not server.requests
    assert run("debate", "one", llm=f"gemini:gemini-3.6-flash@{server.url}", temperature=1, **SMALL).finished
    older = run("debate", "out", llm=f"gemini:gemini-2.5-flash-lite@{server.url}", temperature=0.3, **SMALL)
    assert "Some Gemini models ignore temperature" in cautions(older)


@pytest.mark.warns("gemini-3.6-flash ignores temperature")
@pytest.mark.filterwarnings("ignore:(Some Gemini|The server refused seed)")
def test_a_question_at_0_that_it_ignores_is_cautioned_and_one_at_another_temperature_stops(server):
    server.respond = lambda body: gemini(body, thinks=0)
    ask(f"gemini:gemini-3.6-flash@{server.url}", say, temperature=0)
    with pytest.raises(InputError, match="ignores the temperature"):
        ask(f"gemini:gemini-3.6-flash@{server.url}", say, temperature=0.3)


@pytest.mark.parametrize("thinks", [800, 3000])
def test_geminis_hidden_thinking_is_counted_and_the_cap_holds(server, cli, thinks):
    server.respond, server.latency = lambda body: gemini(body, thinks), 0.01
    prices = "--llm-option", "price_in=0.3", "--llm-option", "price_out=2.5"
    for _ in range(4):  # The same command again must not creep past it.
        result = cli("run", "debate", "--llm", f"gemini:mock@{server.url}", *prices, "--max-cost", 0.02, "--out", "out")
        assert result.status == 3
    answered = sum(isinstance(gemini(body, thinks), dict) for body in server.requests)
    billed = answered * (40 * 0.3 + (1 + thinks) * 2.5) / 1e6
    assert 0 < billed <= 0.02
    assert open_run("out").manifest["usage"]["cost"] == pytest.approx(billed)


def test_thinking_that_was_hidden_in_a_call_for_scores_counts_on_resuming(server, cli):
    usage = {"prompt_tokens": 40, "completion_tokens": 1, "total_tokens": 2041}
    server.respond = lambda body: completion(body, "O") | {"usage": usage}
    for _ in range(3):
        assert (
            cli("run", "debate", "--llm", f"vllm:mock@{server.url}", "--max-tokens", 3000, "--out", "out").status == 3
        )
    assert len(server.requests) == 1


def test_geminis_limit_a_minute_is_waited_out(server):
    limited = gemini_quota("GenerateRequestsPerMinutePerProjectPerModel-FreeTier")
    server.respond = lambda body: completion(body, "Hi") if len(server.requests) > 1 else limited
    assert ask(f"gemini:mock@{server.url}", say) == ["Hi"]
    assert server.times[1] - server.times[0] >= 0.29


@pytest.mark.warns("The provider's content filter")
def test_a_prompt_that_gemini_blocks_is_missing(server):
    server.respond = lambda body: {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT", "index": 0}]}
    with pytest.raises(MissingAnswer, match="content filter"), pytest.warns(match="left out token counts"):
        ask(f"gemini:mock@{server.url}", say)


@pytest.mark.parametrize(
    ("provider", "response", "cause"),
    [
        ("gemini", gemini_quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier"), "quota is spent"),
        ("gemini", gemini_quota("GenerateRequestsPerMinutePerProjectPerModel", limit=0), "quota is spent"),
        ("gemini", gemini_error(400, "Please pass a valid API key"), "GEMINI_API_KEY"),
        ("anthropic", openai_error("Your credit balance is too low to access the Anthropic API."), "quota is spent"),
        ("anthropic", openai_error("`temperature` is deprecated for this model."), "may run at temperature 1"),
        ("azure", error(404, "The API deployment does not exist.", code="DeploymentNotFound"), "Unknown LLM"),
        ("openrouter", error(402, "This request requires more credits.", code=402), "quota is spent"),
    ],
)
def test_a_hopeless_error_costs_one_call_and_names_its_cause(server, cli, provider, response, cause):
    server.respond = lambda body: response
    result = cli("run", "debate", "--llm", f"{provider}:mock@{server.url}", "--set", "temperature=0.5")
    assert (result.status > 0, len(server.requests)) == (True, 1)
    assert cause in result.err


@pytest.mark.warns("Several upstream providers")
def test_openrouter_is_asked_for_routes_that_obey_and_a_mix_of_them_is_flagged(server):
    routes = itertools.cycle(["Novita", "DeepInfra", "Together"])

    def respond(body):
        route = next(routes)
        return conformist(body, logprobs=route != "Novita") | {"provider": route}

    server.respond = respond
    llm = from_spec(f"openrouter:mock@{server.url}", {"concurrency": 1, "extra": {"provider": {"sort": "price"}}})
    folder = run("debate", "out", llm=llm, start=0.5, **SMALL)
    (used,) = folder.manifest["models"]
    assert (used["mode"], list(used["upstreams"])) == ("scores", ["DeepInfra", "Together"])
    assert "Several upstream providers" in cautions(folder)
    assert server.requests[0]["provider"] == {"require_parameters": True, "sort": "price"}


def test_with_no_route_that_scores_openrouter_samples_and_never_drops_the_temperature(server):
    lacking, no_route = {"logprobs", "seed"}, error(404, "No endpoints found that can handle the requested parameters.")
    server.respond = lambda body: no_route if lacking & body.keys() else completion(body, "b")
    assert ask(f"openrouter:mock@{server.url}", choose, temperature=0.5) == ["b"]
    lacking.add("temperature")
    with pytest.raises(BackendError, match="temperature cannot be left out"):
        ask(f"openrouter:mock@{server.url}", choose, temperature=0.5)


def test_an_error_within_openrouters_reply_is_retried_and_is_no_speech(server):
    def respond(body):
        reply = completion(body, "Hi" if len(server.requests) > 1 else "Half a", finish="stop")
        if len(server.requests) == 1:
            reply["choices"][0] |= {"finish_reason": "error", "error": {"code": 502, "message": "Provider error"}}
        return reply

    server.respond = respond
    assert ask(f"openrouter:mock@{server.url}", say) == ["Hi"]


def test_the_cost_that_openrouter_reports_counts_where_it_is_above_the_price(server):
    def respond(body):
        return completion(body, "Hi") | {"usage": {"prompt_tokens": 5, "completion_tokens": 1, "cost": 0.0001}}

    server.respond, session = respond, Session(budget=Budget(max_cost=0.001))
    llm = from_spec(f"openrouter:mock@{server.url}", {"price_in": 1, "price_out": 1})
    with pytest.raises(BudgetExceeded):
        ask(llm, say, n=30, session=session)
    assert session.ledger.spent.cost == pytest.approx(0.0001 * len(server.requests))
    assert len(server.requests) <= 10


@pytest.mark.warns("The model reasons")
def test_mistrals_list_of_parts_gives_the_text_alone(server):
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}, {"type": "text", "text": "Hi"}]
    server.respond = lambda body: completion(body, parts)
    assert ask(server.spec, say) == ["Hi"]


def test_sglang_is_known_by_its_models_and_continues_a_prefill(server):
    server.pose_as("sglang")
    run("debate", "out", llm=server.spec, **SMALL)
    assert all(
        body["continue_final_message"] and body["messages"][-1]["role"] == "assistant" for body in server.requests
    )


def reasoned(body, tokens):
    usage = {"prompt_tokens": 9, "completion_tokens": tokens + 1}
    return completion(body, "Hi") | {"usage": usage | {"completion_tokens_details": {"reasoning_tokens": tokens}}}


def gpt_refusal(effort):
    message = f"Unsupported value: 'reasoning_effort' does not support '{effort}' with this model."
    return openai_error(message, "reasoning_effort", "unsupported_value")


def gemini_refusal(effort):
    return gemini_error(400, f"Thinking level {effort.upper()} is not supported for this model.")


@pytest.mark.filterwarnings("ignore:The model reasons")
@pytest.mark.parametrize(
    ("prefix", "refusal", "efforts"),
    [
        pytest.param("azure", gpt_refusal, {"minimal": 0, "low": 60}, id="GPT-5"),
        pytest.param("openai", gpt_refusal, {"minimal": 0, "low": 60}, id="GPT-5 behind a gateway"),
        pytest.param("gemini", gemini_refusal, {"minimal": 0, "low": 60}, id="Gemini 3"),
        pytest.param("gemini", gemini_refusal, {"low": 60}, id="Gemini 3.1 Pro"),
    ],
)
def test_a_model_that_refuses_no_effort_gets_its_lowest(server, prefix, refusal, efforts):
    def respond(body):
        effort = body.get("reasoning_effort")
        return refusal(effort) if effort and effort not in efforts else reasoned(body, efforts.get(effort, 150))

    server.respond, lowest = respond, next(iter(efforts))
    with pytest.warns(match=f"so {lowest} was sent"):
        assert ask(f"{prefix}:mock@{server.url}", say, n=4) == ["Hi"] * 4
    assert [body.get("reasoning_effort") for body in server.requests[-4:]] == [lowest] * 4


def test_replies_at_two_efforts_are_not_mixed_in_a_folder(server):
    llm = from_spec(server.spec, {"server": "openai"})
    with Session("calls.sqlite") as session:
        ask(llm, say, session=session)
    server.respond = lambda body: gpt_refusal("none") if body["reasoning_effort"] == "none" else conformist(body)
    with Session("calls.sqlite") as session, pytest.raises(InputError, match=r"mock\(minimal\).*cannot be mixed"):
        ask(llm, say, n=2, session=session)


def deepseek(body):
    if body.get("reasoning_effort") == "none":
        return openai_error("Failed to deserialize the JSON body: reasoning_effort: unknown variant `none`")
    if body.get("thinking") == {"type": "disabled"}:
        return conformist(body)
    return conformist(body | {"temperature": 1}, logprobs=False, reasoning_content="Hm.")


@pytest.mark.parametrize("owner", ["deepseek", "a gateway"])
def test_deepseek_is_told_not_to_think_and_then_obeys_the_temperature(server, owner):
    server.respond = deepseek
    server.pose_as(owner, "deepseek-v4-flash")
    llm = from_spec(f"openai:deepseek-v4-flash@{server.url}", {"mode": "sampled"})
    assert set(ask(llm, say, n=20, temperature=0.01)) == {"O"}
    assert set(ask(llm, say, n=20, temperature=2)) == {"O", "I"}


def test_a_folder_that_was_begun_while_deepseek_thought_does_not_go_on_without(server, monkeypatch):
    server.respond = deepseek
    server.pose_as("deepseek", "deepseek-v4-flash")
    llm = f"openai:deepseek-v4-flash@{server.url}"
    with monkeypatch.context() as patch, Session("calls.sqlite") as session, warnings.catch_warnings(action="ignore"):
        patch.setattr("llmabm.llm.server.dialect.Dialect._switch", lambda self: {})
        ask(llm, say, session=session)
    with Session("calls.sqlite") as session, pytest.raises(InputError, match="cannot be mixed"):
        ask(llm, say, session=session, seed=1)


@pytest.mark.parametrize(
    ("spec", "options", "served", "calls"),
    [
        ("deepseek:deepseek-v4-pro", {"think": True}, "deepseek-v4-pro", 0),
        ("openai:deepseek-v4-pro", {"extra": {"reasoning_effort": "low"}}, "deepseek-v4-pro", 1),
        ("gemini:gemini-pro-latest", {}, "gemini-3.6-pro", 1),
    ],
)
def test_a_sweep_over_a_temperature_that_is_ignored_stops(server, spec, options, served, calls):
    server.respond = lambda body: deepseek(body | {"reasoning_effort": "", "thinking": ""}) | {"model": served}
    llm = from_spec(f"{spec}@{server.url}", options | {"mode": "sampled"})
    with pytest.raises(InputError, match="ignores the temperature"):
        sweep("debate", "out", llm=llm, vary={"temperature": [0.2, 1.5]}, **SMALL)
    assert bool(server.requests) == bool(calls)


def test_deepseeks_open_weights_obey_the_temperature_while_they_think(server):
    server.respond = lambda body: completion(body, "Hi", reasoning_content="Hm.")
    llm = from_spec(f"openai:deepseek-ai/DeepSeek-V4-Pro@{server.url}", {"think": True})
    assert ask(llm, say, temperature=0.5) == ["Hi"]


@pytest.mark.parametrize("taken", ["adaptive", "enabled"])
def test_claude_thinks_in_the_way_that_its_model_takes(server, taken):
    refusals = {
        "enabled": '"thinking.type.enabled" is not supported for this model. Use "thinking.type.adaptive" and '
        '"output_config.effort" to control thinking behavior.',
        "adaptive": "adaptive thinking is not supported on this model",
    }
    server.respond = lambda body: (
        completion(body, "Hi") if (kind := body["thinking"]["type"]) == taken else openai_error(refusals[kind])
    )
    assert ask(from_spec(f"anthropic:mock@{server.url}", {"think": True}), say, n=3) == ["Hi"] * 3


def billed(replies, model):
    """By genai-prices' own reading of each reply."""
    usages = [genai_prices.extract_usage(each, provider_id="openai", api_flavor="chat").usage for each in replies]
    return sum(float(genai_prices.calc_price(usage, model, provider_id="openai").total_price) for usage in usages)


@pytest.mark.parametrize(
    ("asked", "served", "written"),
    [("gpt-6-astra", "gpt-6-astra", 2048), ("gpt-4o-mini", "gpt-4o-2024-08-06", 0)],
    ids=["cache writes", "a deployment with a cheaper model's name"],
)
def test_the_cap_holds_where_a_call_costs_more_than_its_tokens_usual_price(server, asked, served, written):
    replies = []

    def respond(body):
        usage = {
            "prompt_tokens": 2100,
            "completion_tokens": 1,
            "prompt_tokens_details": {"cache_write_tokens": written},
        }
        replies.append(completion(body, "Hi") | {"model": served, "usage": usage})
        return replies[-1]

    server.respond, server.latency, session = respond, 0.01, Session(budget=Budget(max_cost=0.25))
    with pytest.raises(BudgetExceeded):
        ask(f"azure:{asked}@{server.url}", lambda agent: agent.say("1 " * 1050, max_tokens=16), n=60, session=session)
    assert 0.2 < billed(replies, served) <= 0.25
    assert session.ledger.spent.cost == pytest.approx(billed(replies, served))


class Pet(BaseModel):
    legs: int


def fill(agent):
    return agent.fill("Describe a cat.", Pet)


@pytest.mark.filterwarnings("ignore:The server left out token counts")
def test_a_sample_that_groq_finds_malformed_is_drawn_again_and_at_last_missing(server):
    message = "Failed to generate JSON. Please adjust your prompt. See 'failed_generation' for more details."
    malformed = error(400, message, code="json_validate_failed", failed_generation='{"legs": insufficient credit')
    server.respond = lambda body: malformed if len(server.requests) == 1 else completion(body, '{"legs": 4}')
    assert ask(server.spec, fill) == [Pet(legs=4)]
    server.respond = lambda body: malformed
    with pytest.raises(MissingAnswer):
        ask(server.spec, fill)


def test_mistral_takes_no_seed_and_not_every_schema(server):
    def respond(body):
        if "seed" in body:
            detail = {"type": "extra_forbidden", "loc": ["body", "seed"], "msg": "Extra inputs are not permitted"}
            return Response(422, {"object": "error", "message": {"detail": [detail]}})
        if "response_format" in body:
            return Response(400, {"object": "error", "message": "Invalid structured output syntax", "code": "3051"})
        return completion(body, '{"legs": 4}')

    server.respond = respond
    assert ask(server.spec, fill) == [Pet(legs=4)]


def test_a_reply_that_fills_mistrals_context_was_cut_off(server):
    server.respond = lambda body: completion(body, "I vote", finish="model_length")
    assert from_spec(server.spec).generate([TextRequest((Message("user", "Well?"),), 0)])[0].finish == "length"


@pytest.mark.parametrize("finish", ["abort", "insufficient_system_resource"])
def test_a_reply_that_the_server_broke_off_is_asked_for_again(server, finish):
    server.respond = lambda body: (
        completion(body, "Hi") if len(server.requests) > 1 else completion(body, "Half a", finish=finish)
    )
    assert ask(server.spec, say) == ["Hi"]


def test_togethers_own_shape_of_log_probabilities_gives_a_sampled_decision(server):
    def respond(body):
        reply = completion(body, "b", finish="eos")
        reply["choices"][0]["logprobs"] = {"tokens": ["b"], "token_logprobs": [-0.1], "token_ids": [65]}
        return reply

    server.respond, server.pages["/v1/models"] = respond, [{"id": "mock", "type": "chat"}]
    assert ask(server.spec, choose) == ["b"]


@pytest.mark.warns("The model reasons")
def test_bedrocks_reasoning_is_no_speech(server):
    server.respond = lambda body: completion(body, "<reasoning>They greet me.</reasoning>Hi")
    assert ask(f"openai:openai.gpt-oss-20b-1:0@{server.url}", say) == ["Hi"]


def test_openrouter_is_told_to_refuse_a_long_prompt_and_not_cut_out_its_middle(server):
    def respond(body):
        if {"id": "context-compression", "enabled": False} in body.get("plugins", []):
            return error(400, "This endpoint's maximum context length is 8192 tokens.", code=400)
        return completion(body, "Hi", prompt_tokens=7900)

    server.respond = respond
    with pytest.raises(InputError, match="longer than the LLM's context"):
        ask(f"openrouter:mock@{server.url}", lambda agent: agent.say("word " * 9000))
