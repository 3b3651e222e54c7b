# Modifiers that each type of search parameter may have. A reference may also name a type.
modifiers:
  date: [missing]
  number: [missing]
  quantity: [missing]
  reference: [missing, identifier]
  string: [missing, exact, contains]
  token: [missing, not, text]
  uri: [missing]

# What a next link may add to its query, besides a server's own tokens, which have no underscore.
paging_params:
  [_bundletype, _count, _cursor, _format, _getpages, _getpagesoffset, _offset, _page, _page_token, _pretty,
   _skip, _total]
paging_paths: ["", _page, _getpages]

# Records with one of these codes as a security label are withheld.
withheld_labels: [R, V]
label_systems:
  - http://terminology.hl7.org/CodeSystem/v3-Confidentiality
  - https://terminology.hl7.org/CodeSystem/v3-Confidentiality
  - http://hl7.org/fhir/v3/Confidentiality
  - urn:oid:2.16.840.1.113883.5.25
  - ""

# Types without a patient, readable by way of an own record, and the elements that survive.
# Extensions go, since they can hold anything.
always_kept: [resourceType, id, meta, implicitRules, language, modifierExtension, contained, active, status]
supporting_types:
  Medication: [identifier, code, manufacturer, form, amount, ingredient, batch]
  # No identifiers, contacts, address, gender, birth date or photo.
  Practitioner: [name, communication]
  PractitionerRole: [period, practitioner, organization, code, specialty, location]
  # No contact people.
  Organization: [identifier, type, name, alias, telecom, address, partOf]
  Location:
    [identifier, operationalStatus, name, alias, mode, type, telecom, address, physicalType,
     managingOrganization, partOf, hoursOfOperation]

# A Location with one of these codes is somebody's home, and keeps only what kind of place it is.
home_codes:
  - http://terminology.hl7.org/CodeSystem/v3-RoleCode|PTRES
  - http://terminology.hl7.org/CodeSystem/location-physical-type|ho
home_kept: [mode, type, physicalType]

# Further types that stay when they are contained in an own record.
contained_types: [CodeSystem, DeviceDefinition, PlanDefinition, Provenance, Questionnaire, Substance, ValueSet]

# Types whose attachments read_document may turn into text.
document_types: [DocumentReference, DiagnosticReport]

# The fewest characters that count as a criterion for finding a patient. A short word needs another, or a birth year.
find: {word_length: 3, short_word_length: 2, identifier_length: 3}

# The value sets that stand for a whole code system.
value_sets:
  - http://loinc.org/vs
  - http://snomed.info/sct?fhir_vs
  - http://www.nlm.nih.gov/research/umls/rxnorm/vs

# A tool is listed if the scopes give this permission on one of these types, or on any where none is named.
tool_scopes:
  fhir_search: {permission: s}
  fhir_read: {permission: r}
  fhir_aggregate: {permission: s}
  search_codes: {permission: s}
  get_patient_summary:
    permission: s
    types: [AllergyIntolerance, Condition, Encounter, Immunization, MedicationRequest, MedicationStatement, Observation]
  get_observation_trend: {permission: s, types: [Observation]}
  get_observations: {permission: s, types: [Observation]}
  get_conditions: {permission: s, types: [Condition]}
  get_medications: {permission: s, types: [MedicationRequest, MedicationStatement]}
  get_allergies: {permission: s, types: [AllergyIntolerance]}
  get_encounters: {permission: s, types: [Encounter]}
  get_reports: {permission: s, types: [DiagnosticReport, DocumentReference]}
  read_document: {permission: r, types: [DiagnosticReport, DocumentReference]}
  find_patient: {permission: s, types: [Patient]}
