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
    let has_answered = |parent: &Value| {
        let is_gateway = parent["kind"].as_str().is_none_or(|kind| kind == "Gateway");
        !is_gateway || entries().any(|entry| is_same_parent(route, &entry["parentRef"], parent))
    };
    entries().find_map(|status| run(ATTACHMENT, Scope { object: route, status })).or_else(|| {
        let is_attached =
            entries().next().is_some() && items(route.spec("parentRefs")).iter().all(has_answered);
        (!is_attached)
            .then(|| Health::InProgress("a parent has not accepted the latest spec".into()))
    })
}

/// Some controllers leave the listener out of their answer, which then stands for every listener.
fn is_same_parent(route: Object, answered: &Value, wanted: &Value) -> bool {
    let own = route.0["metadata"]["namespace"].as_str();
    let is_left_out_or_same = |field: &str| {
        answered[field].is_null() || wanted[field].is_null() || answered[field] == wanted[field]
    };
    answered["name"] == wanted["name"]
        && answered["namespace"].as_str().or(own) == wanted["namespace"].as_str().or(own)
        && ["sectionName", "port"].into_iter().all(is_left_out_or_same)
}
