// FROZEN: the names of format 3. An edit turns the retry of a stored record into a 409, so it takes a new format,
// with these lists kept in src/http/old-formats.
import { forwardedHosts, type HeaderReader, listedHosts, soapActions, sortedItems } from './headers.ts';
import { anyOf, type ClaimNames, lazily, plainName, remembered } from './kinds.ts';

const PER_TRY_WORD = String.raw`\b(?:request|req|client|app|api|sdk)?(?:(?:date)?time(?:stamp|out)?|ts|nonce|sig|signature|hmac|retry|retries|attempts?|version)(?:count|num|ms|\d+)?`;

/** In lower case and with `-` for `_`. Case is lost, so `TenantId` is one word. */
export const HEADER_NAMES = {
  /** Who it is, who for, and what to do. */
  alwaysCounts: anyOf(String.raw`
    (?<!lieu)tenan[tc] organi[sz]ation account(?!ing) workspace customer merchant (?<!ab)user company
    (?:\b|sub|active|current)orgs?\b org(?:id|uuid|name|slug|key|code|unit) on-?behalf-?of impersonat
    \b(?:team|project|shop|store|role)(?:id)?\b ^x-amzn-oidc-identity$
    ^if\b \b(?:method|action|prefer)(?:-?override)?$ ^soapaction$ ^x-amz-target$ ^content-range$ \bdry-?run$`),
  /** Wins over every other list. */
  neverCounts: anyOf(String.raw`
    user-?agent$ ^sec- (?:request|correlation|trace|span)-?id$ \bip(?:-?address)?$ \bretry-count$ idempoten
    [cx]srf captcha turnstile ^x-aws-waf-token$ ^akamai-user-risk$ ^x-(?:datadog|posthog|ms-client)-session-id$
    (?:locale|language|\blang|time-?zone|\btz|\butc)(?:-?(?:code|name|offset))?$`),
  credential: /auth(?!or(?!i[sz]))|token|session|jwt|api-?key|secret|password|credential/,
  /** Here `user` says whose token it is. An opaque `X-Account-Token` may well pick the account, and counts. */
  personsToken:
    /(?:user|customer)-?(?:(?:access|id|auth|bearer|session|refresh)-?)?(?:token|jwt|auth|authori[sz]ation)$/,
  iamSignature: /^(?:authorization|x-amz-security-token)$/,

  // What is not the API's own, and so does not count even for a key that is not random.

  standard: anyOf(
    `:.* accept(?:-(?:charset|datetime|encoding|language))? access-control-request-.* alt-used cache-control
    connection content-(?:digest|disposition|encoding|length|location|md5|transfer-encoding) date device-memory
    digest dnt downlink dpop dpr early-data ect expect from host http2-settings keep-alive max-forwards origin
    pragma priority proxy-connection purpose range referer repr-digest rtt save-data te trailer transfer-encoding
    upgrade(?:-insecure-requests)? via (?:viewport-)?width want-.*digest x-requested-with`,
    '^',
    '$',
  ),
  ofProxies: anyOf(
    `x-amz-(?!meta-) x-amzn-(?!mtls-) x-apigateway- lambda-runtime- cloudfront- cf-(?!access-) cdn-loop$ fastly-
    (?:x-)?akamai- x-azure-(?:clientip|socketip|ref|requestchain|fdid|ja4) x-arr- x-appgw- x-appengine- x-vercel-
    x-nf-(?:client|connection|country|geo) fly- x-envoy- x-edge- x-varnish$ x-timer$ x-cache(?:-hits)?$ x-served-by$
    x-scheme$ x-(?:request|queue)-start$ x-original-ur[il]$
    x-(?:original-)?forwarded-(?:for|port|proto|protocol|scheme|server|ssl)$`,
    '^',
  ),
  ofTracing: anyOf(
    `(?:x-)?trace(?:parent|state)$ baggage$ b3$ x-b3- sentry-trace$ x-datadog- (?:x-)?newrelic uberctx- x-ot-span- ot-tracer-
    x-instana- x-dynatrace x-dt(?:c|pc|referer)$ elastic-apm- sw8 grpc-trace-bin$ x-cloud-trace-context$
    x-honeycomb-trace$ (?:request|correlation)-context$ amz-sdk- x-stainless- x-goog-api-client$ .*-telemetry$`,
    '^',
  ),
  /** Times, nonces, signatures, retries and versions. `X-Time-Clock-Id` is the id of something else. */
  perTry: anyOf(String.raw`
    ^(?!.*-id$).*${PER_TRY_WORD}\b ${PER_TRY_WORD}-?id$ \b(?:req-?id|request-?uuid)$
    (?:^|^x-|\b(?:request|client|ms|goog)-?)date$ \b(?:sent|signed|requested|issued|created)-?at$`),
  /** Narrower than `credential`, since `X-Auth-Clinic` names a clinic. */
  bareCredential: anyOf(
    'auth(?:entication|ori[sz]ation)? token session jwt api-?key secret password credentials?',
    '',
    '(?:-?(?:id|key|assertion))?$',
  ),
  /** Of these only a part counts, whatever the key. Behind a CDN, `Host` is the origin's for every tenant. */
  readers: new Map<string, HeaderReader>([
    ['x-forwarded-host', listedHosts],
    ['x-original-host', listedHosts],
    ['forwarded', forwardedHosts],
    ['content-type', soapActions],
    ['if-match', sortedItems],
    ['if-none-match', sortedItems],
    ['prefer', sortedItems],
  ]),
};

/**
 * What ordinary clients and API Gateway send, and what the lists above never count as a whole. Knowing that spares
 * a cold start the compiling of those lists. It changes no digest, as a test of each name shows.
 */
export const USUAL_HEADERS = new Set(
  `accept accept-encoding accept-language cache-control connection content-length host idempotency-key origin pragma
  priority referer traceparent user-agent via x-amz-cf-id x-amzn-trace-id x-forwarded-for x-forwarded-port
  x-forwarded-proto cloudfront-forwarded-proto cloudfront-is-desktop-viewer cloudfront-is-mobile-viewer
  cloudfront-is-smarttv-viewer cloudfront-is-tablet-viewer cloudfront-viewer-asn cloudfront-viewer-country`.split(
    /\s+/,
  ),
);

/** The same for the credentials that nearly every request has one of. The lists let both count. */
export const USUAL_CREDENTIALS = ['authorization', 'x-api-key'];

/** Two of the answers are functions, so that a list is compiled only when a request depends on it. */
export const headerKind = remembered((sent) => {
  const name = sent.replaceAll('_', '-');
  const { readers, neverCounts, alwaysCounts, personsToken, credential, iamSignature } = HEADER_NAMES;
  const { standard, ofProxies, ofTracing, perTry, bareCredential } = HEADER_NAMES;
  const reader = readers.get(name);
  const isUsualCredential = USUAL_CREDENTIALS.includes(sent);
  const mayCount = isUsualCredential || (!reader && !USUAL_HEADERS.has(sent) && !neverCounts.test(name));
  const isCredential = isUsualCredential || (mayCount && credential.test(name));
  return {
    name,
    reader,
    isCredential,
    isIamSignature: isCredential && iamSignature.test(sent),
    alwaysCounts: lazily(() => mayCount && alwaysCounts.test(name.replace(personsToken, ''))),
    isApisOwn: lazily(
      () =>
        mayCount && ![standard, ofProxies, ofTracing, perTry, bareCredential].some((list) => list.test(name)),
    ),
  };
});

/** Cookies of load balancers, bot filters, analytics and CSRF guards: they rotate, and sign nobody in. */
export const IDLE_COOKIE = anyOf(
  String.raw`AWSALB(?:TG)?(?:CORS)? AWSALBAPP-\d AWSELB(?:CORS)? aws-waf-token __cf_bm __cflb __cfruid _cfuvid
  cf_clearance _abck ak_bmsc bm_(?:sv|sz|mi) datadome _px\w* incap_ses_\w+ _ga _ga_\w+ _gat(?:_.+)? _gid _gcl_\w+
  _fb[pc] _hj\w+ _cl[cs]k _uet[sv]id _dd_s __hs[st]c __stripe_sid ph_\w+_posthog mp_\w+_mixpanel OptanonConsent
  .*(?:[cx]srf|[CX]SRF).*`,
  '^',
  '$',
);

/** Of claims and of an authorizer's members, as `plainName` spells them. */
export const MEMBER_NAMES = {
  /** Times, the ids of tokens, sessions and requests, the client's address, and how the person signed in. */
  changesAnywhere: anyOf(
    `exp iat nbf jti ttl time timestamp notbefore expir(?:es|y|ation)(?:at|in|on|time|date)?
    (?:issued|created|updated|refreshed|started|accessed|authenticated|authori[sz]ed|validated|verified)at
    (?:log(?:ged)?[io]n|sign(?:ed)?in|auth|authn|authentication)(?:at|time|timestamp|ts|date|instant)
    last(?:log(?:ged)?[io]n|sign(?:ed)?in|seen|active|activity)(?:at|time|date)?
    (?:token|jwt|session|request|correlation|trace)id (?:source|client|remote|user|login)?ip(?:addr(?:ess)?)?
    (?:client|remote)addr(?:ess)? useragent amr`,
    '^(?:access|id|refresh|token|jwt|claims?|session|auth|authorizer|request|last|aws){0,2}',
    '$',
  ),
  /** Identity providers' own. Deeper down, as in `account.sid`, such a short name may mean anything. */
  changesInToken: anyOf(
    `sid nonce (?:at|c|s|rt)hash cnf rat originjti gty authenticationtype sessionstate fva sts rexp pisri agid
    uti aio rh pwdexp loginhint signinstate xms(?:ftd|idrel|rd|drt|dch|ficinfo|[a-z]+fct)
    acr aal locale zoneinfo timezone picture (?:email|phonenumber)verified`,
    '^',
    '$',
  ),
  /** OpenID's profile, and Keycloak's name for the client's address. With no subject, they may say who it is. */
  describesSubject: anyOf(
    `(?:given|family|middle|nick|first|last|full|display)?name preferredusername profile avatarurl website gender
    birthdate phonenumber clienthost`,
    '^',
    '$',
  ),
  rawToken: /^(?:raw|access|id|auth|bearer|session|refresh)?(?:token|jwt)$|^authorization$/,
  sessionId: /(?:session|token)id$|^(?:sid|sessionstate)$/,
  /** Not `principalId`, which many authorizers set to a constant. */
  subject: /^(?:sub|userid|username|email)$/,
  rights: /^(?:scope|scp|aud|acrs|wids)$|(?:scopes|groups|roles|permissions|entitlements)$/,
};

export const CLAIM_NAMES: ClaimNames = {
  rights: MEMBER_NAMES.rights,
  kindOf: remembered((sent) => {
    const plain = plainName(sent);
    // `https://example.com/name` is the API's own claim, and may mean anything.
    const isRegistered = !sent.includes('/');
    return {
      sent,
      plain,
      quoted: JSON.stringify(sent),
      changesAnywhere: MEMBER_NAMES.changesAnywhere.test(plain),
      changesInToken: isRegistered && MEMBER_NAMES.changesInToken.test(plain),
      isSessionId: MEMBER_NAMES.sessionId.test(plain),
      isSubject: MEMBER_NAMES.subject.test(plain),
      describesSubject: isRegistered && MEMBER_NAMES.describesSubject.test(plain),
      isRawToken: MEMBER_NAMES.rawToken.test(plain),
    };
  }),
};
