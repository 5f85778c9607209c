//! Gateway API, and other operators that route traffic.

use serde_json::Value;

use crate::Health;
use crate::custom::rule::Check::{
    self, Code, Each, FailsIf, General, Heeds, Needs, Reaches, WaitsIf, When,
};
use crate::custom::rule::Test::{All, False, Has, Is, Not, Reason, True};
use crate::custom::rule::{Rule, Scope, rule, run};
use crate::object::{Object, are_conditions_stale, items};

pub const RULES: &[Rule] = &[
    rule("gateway.networking.k8s.io", &["GatewayClass"], &[REFUSED, Needs("Accepted")]),
    rule("gateway.networking.k8s.io", &["Gateway", "ListenerSet"], GATEWAY),
    rule(
        "gateway.networking.k8s.io",
        &["GRPCRoute", "HTTPRoute", "TCPRoute", "TLSRoute", "UDPRoute"],
        &[Code(route)],
    ),
    rule("gateway.networking.k8s.io", &["BackendLBPolicy", "BackendTLSPolicy"], POLICY),
    rule("gateway.networking.x-k8s.io", &["XListenerSet"], GATEWAY),
    rule("gateway.networking.x-k8s.io", &["XBackendTrafficPolicy"], POLICY),
    rule(
        "gateway.envoyproxy.io",
        &[
            "BackendTrafficPolicy",
            "ClientTrafficPolicy",
            "EnvoyExtensionPolicy",
            "EnvoyPatchPolicy",
            "SecurityPolicy",
        ],
        POLICY,
    ),
    // Contour calls a proxy invalid until its Services and its certificate exist.
    rule(
        "projectcontour.io",
        &["HTTPProxy"],
        &[Heeds("Valid"), Reaches("currentStatus", &["valid"])],
    ),
    rule("projectcontour.io", &["ExtensionService"], &[Needs("Valid")]),
    rule("projectcontour.io", &[], &[General]).status_optional(),
    rule(
        "gateway.solo.io",
        &["Gateway", "MatchableHttpGateway", "RouteTable", "VirtualService"],
        GLOO,
    ),
    rule("gateway.solo.io", &["RouteOption", "VirtualHostOption"], GLOO).status_optional(),
    rule("gloo.solo.io", &["Proxy", "Upstream", "UpstreamGroup"], GLOO).status_optional(),
    rule("k8s.nginx.org", &["TransportServer", "VirtualServer"], &[Reaches("state", &["Valid"])])
        .status_optional(),
    rule(
        "route.openshift.io",
        &["Route"],
        &[WaitsIf(Not(&Has("ingress"))), Each("ingress", &[Needs("Admitted")])],
    ),
    rule("networking.istio.io", &[], &[General]).status_optional(),
    rule("security.istio.io", &[], &[General]).status_optional(),
    rule("telemetry.istio.io", &[], &[General]).status_optional(),
    rule(
        "cilium.io",
        &["CiliumClusterwideNetworkPolicy", "CiliumNetworkPolicy"],
        &[FailsIf(False("Valid"))],
    )
    .status_optional(),
    // A pool reports its numbers of addresses in conditions that are Unknown.
    rule(
        "cilium.io",
        &["CiliumLoadBalancerIPPool"],
        &[WaitsIf(True("cilium.io/PoolConflict")), WaitsIf(True("io.cilium/conflict"))],
    )
    .status_optional(),
    rule(
        "networking.gke.io",
        &["ManagedCertificate"],
        &[Reaches("certificateStatus", &["Active"])],
    ),
];

/// Other reasons, such as `ListenersNotValid` and `NoMatchingParent`, pass once another object exists.
const REFUSED: Check = FailsIf(All(&[
    False("Accepted"),
    Reason(
        "Accepted",
        &[
            "Conflicted",
            "IncompatibleFilters",
            "Invalid",
            "NoMatchingListenerHostname",
            "NotAllowed",
            "NotAllowedByListeners",
            "Unsupported",
            "UnsupportedAddress",
            "UnsupportedProtocol",
            "UnsupportedValue",
            "UnsupportedVersion",
        ],
    ),
]));

const GATEWAY: &[Check] = &[
    REFUSED,
    Heeds("Accepted"),
    Heeds("ResolvedRefs"),
    Each(
        "listeners",
        &[
            REFUSED,
            Heeds("Accepted"),
            Heeds("ResolvedRefs"),
            WaitsIf(True("Conflicted")),
            Heeds("Programmed"),
        ],
    ),
    Needs("Programmed"),
];

/// What a route says of one parent, or a policy of one ancestor.
const ATTACHMENT: &[Check] = &[
    REFUSED,
    Heeds("Accepted"),
    Heeds("ResolvedRefs"),
    WaitsIf(True("PartiallyInvalid")),
    Heeds("Programmed"),
    Needs("Accepted"),
];

const POLICY: &[Check] = &[WaitsIf(Not(&Has("ancestors"))), Each("ancestors", ATTACHMENT)];

/// Gloo reports for each of its installations. Early releases have one state, as a number.
const GLOO: &[Check] = &[Each("statuses", GLOO_STATE), When(Not(&Has("statuses")), GLOO_STATE)];
const GLOO_STATE: &[Check] =
    &[FailsIf(Is("state", &["Rejected", "2"])), Reaches("state", &["Accepted", "1"])];

/// Every Gateway in the spec must have answered. A controller may leave the entry of a former parent
/// behind, so entries for an earlier generation do not count.
fn route(route: Object) -> Option<Health> {
    let entries = || {
        let all = items(route.status("parents")).iter();
        all.filter(|entry| !are_conditions_stale(entry, route.generation()))
    };
    // A Gateway answers once for each listener that the spec names, or once for all.
    let has_answered = |parent: &Value| {
        let is_same = |other: &&Value| is_same_gateway(route, parent, other);
        let answers = || entries().map(|entry| &entry["parentRef"]).filter(is_same);
        parent["kind"].as_str().is_some_and(|kind| kind != "Gateway")
            || answers().any(|it| it["sectionName"].is_null() && it["port"].is_null())
            || answers().count() >= items(route.spec("parentRefs")).iter().filter(is_same).count()
    };
    entries().find_map(|status| run(ATTACHMENT, Scope { object: route, status })).or_else(|| {
        let is_attached =
            entries().next().is_some() && items(route.spec("parentRefs")).iter().all(has_answered);
        (!is_attached)
            .then(|| Health::InProgress("a parent has not accepted the latest spec".into()))
    })
}

fn is_same_gateway(route: Object, one: &Value, other: &Value) -> bool {
    let own = route.0["metadata"]["namespace"].as_str();
    let [here, there] = [one, other].map(|it| it["namespace"].as_str().or(own));
    one["name"] == other["name"] && here.zip(there).is_none_or(|(here, there)| here == there)
}
