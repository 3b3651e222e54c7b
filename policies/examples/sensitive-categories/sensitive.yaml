# STARTING POINTS, far from complete. The lists are model-labelled, and no clinician or lawyer has reviewed them.
# Extend them from the value sets that your jurisdiction uses, and from the codes in your own data.
# Each entry is "code": category. Keep the quotes, or YAML reads 042 as a number. A category is the reason in the audit.

# Sensitivity codes of HL7's ActCode, in upper case.
labels:
  "HIV": hiv
  "ETH": substance_use
  "ETHUD": substance_use
  "OPIOIDUD": substance_use
  "SUD": substance_use
  "42CFRPART2": substance_use
  "PSY": mental_health
  "PSYTHPN": mental_health
  "MH": mental_health
  "BH": mental_health
  "SEX": reproductive_health
  "STD": reproductive_health
  "PREGNANT": reproductive_health

# Which list a code system is looked up in. Add the spellings that your server uses.
systems:
  "http://snomed.info/sct": snomed
  "urn:oid:2.16.840.1.113883.6.96": snomed
  "http://loinc.org": loinc
  "urn:oid:2.16.840.1.113883.6.1": loinc
  "http://www.nlm.nih.gov/research/umls/rxnorm": rxnorm
  "urn:oid:2.16.840.1.113883.6.88": rxnorm
  "http://hl7.org/fhir/sid/icd-10": icd10
  "http://hl7.org/fhir/sid/icd-10-cm": icd10
  "urn:oid:2.16.840.1.113883.6.90": icd10
  "http://mimic.mit.edu/fhir/mimic/CodeSystem/mimic-diagnosis-icd10": icd10
  "http://hl7.org/fhir/sid/icd-9-cm": icd9
  "urn:oid:2.16.840.1.113883.6.103": icd9
  "http://mimic.mit.edu/fhir/mimic/CodeSystem/mimic-diagnosis-icd9": icd9

# Exact codes. A code does not stand for the narrower ones below it, nor a drug for its other strengths.
codes:
  snomed:
    "86406008": hiv # HIV infection
    "31676001": hiv # HIV antigen test
    "315124004": hiv # HIV viral load
    "398579006": hiv # HIV-1 nucleic acid assay
    "278977008": hiv # HIV status
    "7200002": substance_use # Alcoholism
    "281004": substance_use # Alcoholic dementia
    "24165007": substance_use # Alcoholism counseling
    "413473000": substance_use # Counseling about alcohol
    "10939881000119105": substance_use # Unhealthy alcohol drinking
    "361055000": substance_use # Misuses drugs
    "428211000124100": substance_use # Assessment of substance use
    "713106006": substance_use # Screening for drug abuse
    "763302001": substance_use # AUDIT-C assessment
    "55680006": substance_use # Drug overdose
    "5602001": substance_use # Opioid abuse
    "75544000": substance_use # Opioid dependence
    "6525002": substance_use # Dependent drug abuse
    "171207006": mental_health # Depression screening
    "454711000124102": mental_health # PHQ-2 screening
    "715252007": mental_health # PHQ-9 screening
    "710841007": mental_health # Assessment of anxiety
    "80583007": mental_health # Severe anxiety
    "228557008": mental_health # Cognitive and behavioral therapy
    "370143000": mental_health # Major depressive disorder
    "36923009": mental_health # Major depression, single episode
    "35489007": mental_health # Depressive disorder
    "47505003": mental_health # Post-traumatic stress disorder
    "13746004": mental_health # Bipolar disorder
    "58214004": mental_health # Schizophrenia
    "21897009": mental_health # Generalized anxiety disorder
    "6471006": mental_health # Suicidal thoughts
    "72892002": reproductive_health # Normal pregnancy
    "77386006": reproductive_health # Pregnancy
    "79586000": reproductive_health # Tubal pregnancy
    "445912000": reproductive_health # Removal of ectopic pregnancy
    "19169002": reproductive_health # Miscarriage in first trimester
    "156073000": reproductive_health # Complete miscarriage
    "714812005": reproductive_health # Induced termination of pregnancy
    "386394001": reproductive_health # Pregnancy termination care
    "10383002": reproductive_health # Counseling for termination
    "5880005": reproductive_health # Exam following abortion
    "252160004": reproductive_health # Pregnancy test
    "134435003": reproductive_health # Routine antenatal care
    "135892000": reproductive_health # Antenatal education
    "312404004": reproductive_health # Antenatal blood tests
    "713076009": reproductive_health # Antenatal risk assessment
    "275833003": reproductive_health # Antenatal AFP test
    "443529005": reproductive_health # Prenatal aneuploidy screening
    "424441002": reproductive_health # Prenatal initial visit
    "424619006": reproductive_health # Prenatal visit
    "169762003": reproductive_health # Postnatal visit
    "169230002": reproductive_health # Ultrasound for fetal viability
    "225158009": reproductive_health # Auscultation of the fetal heart
    "271442007": reproductive_health # Fetal anatomy study
    "66348005": reproductive_health # Childbirth
    "11466000": reproductive_health # Cesarean section
    "65200003": reproductive_health # IUD insertion
    "46706006": reproductive_health # IUD replacement
    "68254000": reproductive_health # IUD removal
    "169553002": reproductive_health # Contraceptive implant insertion
    "301807007": reproductive_health # Contraceptive implant removal
    "22523008": reproductive_health # Vasectomy
    "267020005": reproductive_health # History of tubal ligation
    "165829005": reproductive_health # Gonorrhea test
    "269828009": reproductive_health # Syphilis test
    "310861008": reproductive_health # Chlamydia antigen test
  loinc:
    "7917-8": hiv # HIV-1 antibody
    "56888-1": hiv # HIV 1+2 antigen and antibody
    "25836-8": hiv # HIV-1 viral load
    "25842-6": hiv # HIV-2 proviral DNA
    "55277-8": hiv # HIV status
    "45260-7": hiv # HIV ART medication
    "11331-6": substance_use # History of alcohol use
    "72109-2": substance_use # AUDIT-C
    "75626-2": substance_use # AUDIT-C score
    "68519-8": substance_use # Drinks on a typical day
    "74013-4": substance_use # Drinks per day
    "96841-2": substance_use # TAPS screen
    "82667-7": substance_use # DAST-10 score
    "65750-2": substance_use # Drugs of abuse panel
    "44249-1": mental_health # PHQ-9 panel
    "44261-6": mental_health # PHQ-9 score
    "55758-7": mental_health # PHQ-2 score
    "70274-6": mental_health # GAD-7 score
    "44250-9": mental_health # PHQ item
    "44251-7": mental_health # PHQ item
    "44252-5": mental_health # PHQ item
    "44253-3": mental_health # PHQ item
    "44254-1": mental_health # PHQ item
    "44255-8": mental_health # PHQ item
    "44258-2": mental_health # PHQ item
    "44259-0": mental_health # PHQ item
    "44260-8": mental_health # PHQ item
    "69722-7": mental_health # PHQ item
    "82810-3": reproductive_health # Pregnancy status
    "86645-9": reproductive_health # Pregnancy intention
    "2106-3": reproductive_health # Urine pregnancy test
  rxnorm:
    "199663": hiv # Zidovudine
    "349491": hiv # Lamivudine
    "200082": hiv # Lamivudine, zidovudine
    "317150": hiv # Ritonavir
    "597730": hiv # Lopinavir, ritonavir
    "349477": hiv # Efavirenz
    "349251": hiv # Tenofovir disoproxil
    "403875": hiv # Emtricitabine
    "476556": hiv # Emtricitabine, tenofovir disoproxil
    "1747691": hiv # Emtricitabine, tenofovir alafenamide
    "643066": hiv # Efavirenz combination
    "1147334": hiv # Rilpivirine combination
    "1306292": hiv # Elvitegravir combination
    "1721613": hiv # Elvitegravir combination
    "1999667": hiv # Bictegravir combination
    "744842": hiv # Raltegravir
    "1433873": hiv # Dolutegravir
    "2122519": hiv # Dolutegravir, lamivudine
    "664741": hiv # Atazanavir
    "1359269": hiv # Darunavir
    "1819": substance_use # Buprenorphine
    "351266": substance_use # Buprenorphine, naloxone tablet
    "351267": substance_use # Buprenorphine, naloxone tablet
    "1010600": substance_use # Buprenorphine, naloxone film
    "1010604": substance_use # Buprenorphine, naloxone film
    "637213": substance_use # Naltrexone injection
    "835726": substance_use # Acamprosate
    "312938": mental_health # Sertraline 100 mg
    "312940": mental_health # Sertraline 25 mg
    "312941": mental_health # Sertraline 50 mg
    "312347": mental_health # Phenelzine
    "310385": mental_health # Fluoxetine 20 mg
    "1000156": reproductive_health # Medroxyprogesterone
    "1367439": reproductive_health # NuvaRing
    "1856546": reproductive_health # Kyleena
    "807283": reproductive_health # Mirena
    "389221": reproductive_health # Etonogestrel implant
    "748856": reproductive_health # Yaz
    "748962": reproductive_health # Camila
    "749762": reproductive_health # Seasonique
    "751905": reproductive_health # Trinessa
    "831533": reproductive_health # Errin
    "978950": reproductive_health # Natazia

# The first one to five characters of a diagnosis code, without the dot.
prefixes:
  icd10:
    "B20": hiv # HIV disease
    "B21": hiv # HIV disease
    "B22": hiv # HIV disease
    "B23": hiv # HIV disease
    "B24": hiv # HIV disease
    "B9735": hiv # HIV-2
    "R75": hiv # Inconclusive HIV test
    "Z21": hiv # Asymptomatic HIV infection
    "Z114": hiv # HIV screening
    "Z206": hiv # Exposure to HIV
    "Z717": hiv # HIV counseling
    "F10": substance_use # Alcohol
    "F11": substance_use # Opioids
    "F12": substance_use # Cannabis
    "F13": substance_use # Sedatives
    "F14": substance_use # Cocaine
    "F15": substance_use # Other stimulants
    "F16": substance_use # Hallucinogens
    "F18": substance_use # Inhalants
    "F19": substance_use # Other substances
    "K70": substance_use # Alcoholic liver disease
    "T40": substance_use # Poisoning by narcotics
    "Z714": substance_use # Alcohol counseling
    "Z715": substance_use # Drug counseling
    "F2": mental_health # Psychotic disorders
    "F3": mental_health # Mood disorders
    "F4": mental_health # Anxiety and stress
    "F50": mental_health # Eating disorders
    "F53": mental_health # Puerperal disorders
    "F6": mental_health # Personality and behaviour
    "F9": mental_health # Childhood-onset disorders
    "R4585": mental_health # Suicidal or homicidal ideation
    "T1491": mental_health # Suicide attempt
    "Z915": mental_health # History of self-harm
    "O": reproductive_health # Pregnancy and childbirth
    "A5": reproductive_health # Sexually transmitted infections
    "A60": reproductive_health # Genital herpes
    "A63": reproductive_health # Other sexually transmitted
    "A64": reproductive_health # Unspecified sexually transmitted
    "N46": reproductive_health # Male infertility
    "N97": reproductive_health # Female infertility
    "Z3": reproductive_health # Reproductive services
  icd9:
    "042": hiv # HIV disease
    "V08": hiv # Asymptomatic HIV infection
    "291": substance_use # Alcohol-induced disorders
    "292": substance_use # Drug-induced disorders
    "303": substance_use # Alcohol dependence
    "304": substance_use # Drug dependence
    "3050": substance_use # Alcohol abuse
    "3052": substance_use # Drug abuse
    "3053": substance_use # Drug abuse
    "3054": substance_use # Drug abuse
    "3055": substance_use # Drug abuse
    "3056": substance_use # Drug abuse
    "3057": substance_use # Drug abuse
    "3058": substance_use # Drug abuse
    "3059": substance_use # Drug abuse
    "295": mental_health # Schizophrenia
    "296": mental_health # Mood disorders
    "297": mental_health # Delusional disorders
    "298": mental_health # Other psychoses
    "300": mental_health # Anxiety disorders
    "301": mental_health # Personality disorders
    "309": mental_health # Adjustment reaction
    "311": mental_health # Depression
    "V6284": mental_health # Suicidal ideation
    "63": reproductive_health # Pregnancy and childbirth
    "64": reproductive_health # Pregnancy and childbirth
    "65": reproductive_health # Pregnancy and childbirth
    "66": reproductive_health # Pregnancy and childbirth
    "67": reproductive_health # Pregnancy and childbirth
    "V22": reproductive_health # Normal pregnancy
    "V23": reproductive_health # High-risk pregnancy
    "V25": reproductive_health # Contraception
    "V27": reproductive_health # Outcome of delivery
