// Medplum's own router and in-memory repository on a free loopback port. Prints the base URL, and ends
// when its input closes. What Medplum keeps in its server package is imitated here: sign-in, the
// CapabilityStatement, page sizes and links, and the refusal of ids that a client chose.
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import * as core from '@medplum/core';
import { readJson, SEARCH_PARAMETER_BUNDLE_FILES } from '@medplum/definitions';
import { FhirRouter, makeSimpleRequest, MemoryRepository } from '@medplum/fhir-router';

for (const name of ['types', 'resources', 'medplum']) {
  core.indexStructureDefinitionBundle(readJson(`fhir/r4/profiles-${name}.json`));
}
for (const file of SEARCH_PARAMETER_BUNDLE_FILES) {
  core.indexSearchParameterBundle(readJson(file));
}

const BASE_PATH = '/fhir/R4';
const baseUrl = () => `http://127.0.0.1:${server.address().port}${BASE_PATH}`;

class Repository extends MemoryRepository {
  async updateResource(resource, options) {
    await this.readResource(resource.resourceType, resource.id); // PUT never creates: 404.
    return super.updateResource(resource, options);
  }

  async search(request, options) {
    const count = Math.min(request.count ?? core.DEFAULT_SEARCH_COUNT, core.DEFAULT_MAX_SEARCH_COUNT);
    const offset = request.offset ?? 0;
    const { total, ...bundle } = await super.search({ ...request, count, offset }, options);
    const link = (relation, at) => ({
      relation,
      url: `${baseUrl()}/${request.resourceType}${core.formatSearchQuery({ ...request, count, offset: at })}`,
    });
    bundle.link = [link('self', offset), link('first', 0)];
    if (count > 0 && offset + count < total) bundle.link.push(link('next', offset + count));
    return request.total && request.total !== 'none' ? { ...bundle, total } : bundle;
  }
}

const router = new FhirRouter();
const repository = new Repository();
const tokens = new Set();
const capabilities = {
  resourceType: 'CapabilityStatement',
  status: 'active',
  kind: 'instance',
  software: { name: 'medplum', version: core.MEDPLUM_VERSION },
  fhirVersion: '4.0.1',
  format: ['json'],
  rest: [{ mode: 'server' }],
};

function issueToken(authorization, form) {
  const client = authorization.startsWith('Basic ')
    ? atob(authorization.slice(6))
    : `${form.get('client_id')}:${form.get('client_secret')}`;
  if (form.get('grant_type') !== 'client_credentials' || client !== process.env.HOST_CLIENT) {
    return [400, { error: 'invalid_request', error_description: 'Invalid client' }];
  }
  const token = randomUUID();
  tokens.add(`Bearer ${token}`);
  return [200, { token_type: 'Bearer', access_token: token, expires_in: 3600 }];
}

async function answer(request) {
  const { method, url, headers } = request;
  const body = await text(request);
  if (method === 'POST' && url === '/oauth2/token') {
    return issueToken(headers.authorization ?? '', new URLSearchParams(body));
  }
  if (!url.startsWith(BASE_PATH)) return [404, core.notFound];
  const path = url.slice(BASE_PATH.length).replace(/^\//, '');
  if (path.split('?')[0] === 'metadata') return [200, capabilities];
  if (path === '.well-known/smart-configuration') {
    return [200, { token_endpoint: new URL('/oauth2/token', baseUrl()) }];
  }
  if (!tokens.has(headers.authorization)) return [401, core.unauthorized];
  const fhirRequest = { ...makeSimpleRequest(method, path, body ? JSON.parse(body) : undefined), headers };
  const [outcome, resource] = await router.handleRequest(fhirRequest, repository);
  return [core.getStatus(outcome), resource ?? outcome];
}

const server = createServer(async (request, response) => {
  const [status, body] = await answer(request).catch((error) => [400, core.normalizeOperationOutcome(error)]);
  response.writeHead(status, { 'Content-Type': body.resourceType ? core.ContentType.FHIR_JSON : core.ContentType.JSON });
  response.end(JSON.stringify(body));
});
server.listen(0, '127.0.0.1', () => console.log(baseUrl()));
process.stdin.on('end', () => process.exit()).resume();
